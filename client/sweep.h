/* The problems that `--set N=1,2 --set M=3,4` stands for: every combination, the last fastest. */
#ifndef ISOTUNE_SWEEP_H
#define ISOTUNE_SWEEP_H

#include "client/options.h"
#include "common/job/job.h"

enum {
    SWEEP_MAX_POINTS = 10000
};

struct sweep {
    struct string_list *axes; /* for each name, its values as "NAME=VALUE" */
    size_t axis_count;
    size_t count;
    const char **chosen;
    cJSON *points; /* under --max-configs they are one workload, and `count` is 1; else NULL */
};

/* Commas inside brackets or quotes do not split. Clear `sweep` even after a failure. */
bool sweep_init(struct sweep *sweep, const struct options *options, struct err *err);
void sweep_clear(struct sweep *sweep);
/* For a command that takes one problem: ERR_INPUT if a --set has several values. */
bool sweep_refuse(const struct options *options, struct err *err);
/* `options` with one point's values as its sets. Borrowed until the next call; do not clear it. */
struct options sweep_point(struct sweep *sweep, const struct options *options, size_t index);
/* Puts the point's values before the message, if the sweep has more than one. */
void sweep_locate_error(const struct sweep *sweep, struct err *err);
/* Takes `answers`, and gives {"name", member: answers}. */
cJSON *sweep_gather(cJSON *answers, const char *member);

#endif
