/* Keeping the state folder within a size. */
#ifndef ISOTUNE_DAEMON_STORE_GC_H
#define ISOTUNE_DAEMON_STORE_GC_H

#include "daemon/store/state.h"

struct gc_policy {
    int64_t max_bytes;
    double keep_files_s; /* files used this recently may be about to be needed */
    /* Says which jobs must stay. If NULL, all do. */
    bool (*is_running)(void *context, int64_t job);
    void *context;
};

/*
 * Removes uploaded files, then binaries, then jobs, each the least recently used first, until the
 * size holds. Returns the answer of the `gc` method. Failures come through db_check.
 */
cJSON *gc_run(struct state *state, const struct gc_policy *policy);
int64_t gc_size(struct state *state);
/*
 * Removes files that no job needs, of one user or (NULL) of all, and takes their size off `*excess`
 * while that is positive. Returns how many.
 */
int64_t gc_remove_files(struct state *state, const uid_t *owner, double used_before,
                        int64_t *excess);

#endif
