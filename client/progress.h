/* Shows progress notifications: a bar on a terminal, a few plain lines in a log. */
#ifndef ISOTUNE_PROGRESS_H
#define ISOTUNE_PROGRESS_H

#include "client/options.h"
#include "common/base/json.h"

struct progress {
    bool has_begun; /* some notification was from beyond the queue */
    int64_t tried;  /* as last reported */
    bool quiet, on_terminal, bar_is_drawn;
    bool told_miss, told_queue, told_start, told_delay;
    int told_quarter;
    double told_s;
};

void progress_init(struct progress *progress, const struct options *options);
void progress_update(struct progress *progress, const cJSON *notice);
/* Adds why a job is held up, from the `waiting` of a notification. */
void progress_describe_delay(struct buf *out, const cJSON *waiting);
/* Call it before printing anything else. */
void progress_erase(struct progress *progress);

#endif
