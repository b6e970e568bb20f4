/* All that is known of a job's name, in the store and in a lock file. */
#ifndef ISOTUNE_COMPARE_STORED_H
#define ISOTUNE_COMPARE_STORED_H

#include "client/compare/lineup.h"
#include "client/request.h"

struct stored {
    char *name;
    cJSON *items; /* those that the options leave, as lineup_make takes them */
    struct focus focus;
    cJSON *named; /* holds the focus */
};

/* No item is ERR_MISS. Clear `stored` even after a failure. */
bool stored_gather(struct stored *stored, struct session *session, const struct options *options,
                   struct err *err);
void stored_clear(struct stored *stored);

#endif
