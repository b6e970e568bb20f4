/* The machine-wide lock on one GPU, by which the daemons of different users take turns. */
#ifndef ISOTUNE_COMMON_GPU_LOCK_H
#define ISOTUNE_COMMON_GPU_LOCK_H

#include "common/base/err.h"

/*
 * Two lock files make it fair: a waiter holds the first while it polls the second, so the last
 * holder cannot come straight back. They lie in ISOTUNE_LOCK_DIR, /run/lock or /tmp.
 */
struct gpu_lock {
    int queue_fd, turn_fd;
    bool is_held;
    double held_unix_s; /* when it was last known to be held, by anyone */
};

bool gpu_lock_init(struct gpu_lock *lock, const char *uuid, struct err *err);
void gpu_lock_clear(struct gpu_lock *lock);
/* Never blocks. After a false, call it again soon or release. */
bool gpu_lock_try(struct gpu_lock *lock);
/* Also gives up a place in the queue. */
void gpu_lock_release(struct gpu_lock *lock);
/*
 * How long nobody has held it. A holder leaves the time of its release on the file; one that
 * cannot, since an earlier release made the file read-only, counts until the last call that saw it.
 */
double gpu_lock_rested_s(struct gpu_lock *lock);

#endif
