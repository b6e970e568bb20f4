/*
 * Lock files: winners as sorted text for version control (docs/commands.md). In memory a lock is
 * the array of its entries, each {"name", "problem", "job_hash", "config", "time_ms", "device"},
 * and "method" if that is later than the first. Where a workload serves a problem by another config
 * than its own best, the entry also has "best_config" and "best_time_ms".
 */
#ifndef ISOTUNE_LOCK_H
#define ISOTUNE_LOCK_H

#include "client/load/load.h"

/* Empty text has no entries. Errors are ERR_INPUT. */
cJSON *lock_parse(const char *text, size_t len, struct err *err);
void lock_write(struct buf *out, const cJSON *entries);
/* A file that does not exist has no entries. */
cJSON *lock_read(const char *path, struct err *err);
/*
 * Enters the winners of an array of answers, and leaves an entry as it is while its job and its
 * winner are the same. Several processes may update one file at once.
 */
bool lock_update(const char *path, const cJSON *answers, struct err *err);

/* A lock file that was read for look-ups, each of which takes logarithmic time. */
struct lock;
/* Borrows `path`. */
struct lock *lock_open(const char *path, struct err *err);
void lock_free(struct lock *lock);

/* By the name of the device, the configs that are locked for this job's name and problem. */
cJSON *lock_configs(const struct lock *lock, const struct job *job);
/* The `device` of each model that has entries of that name, or of any if NULL. A new array. */
cJSON *lock_devices(const struct lock *lock, const char *name);

struct lock_query {
    const char *device, *arch; /* as typed, or NULL */
    bool nearest;
};

/* Whether an answer's `device` is of that architecture; sm_90a counts as sm_90. */
bool device_has_arch(const cJSON *device, const char *arch);
/* The one model that the query leaves for that job. None is ERR_MISS; several are ERR_INPUT. */
const char *lock_choose_device(const struct lock *lock, const struct lock_query *query,
                               const char *name, struct err *err);
/*
 * The entries for this job on that model, as answers, whatever their problems. Only stale ones are
 * ERR_MISS. The array is the caller's, but must not outlive the lock.
 */
cJSON *lock_answers(const struct lock *lock, const struct lock_query *query,
                    const struct loaded_job *loaded, struct err *err);
/* The answer for the job's own problem, or ERR_MISS with the reason. It has no workload. */
cJSON *lock_find(struct lock *lock, const struct lock_query *query, const struct loaded_job *loaded,
                 struct err *err);

#endif
