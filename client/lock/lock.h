/*
 * Lock files: winners as sorted text for version control (docs/commands.md). In memory a lock is
 * the array of its entries, each {"name", "problem", "job_hash", "config", "time_ms", "device"},
 * and "method" if that is later than the first.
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

/* By the name of the device, the configs that are locked for this job's name and problem. */
cJSON *lock_configs(const cJSON *entries, const struct job *job);

struct lock_query {
    const char *path;          /* for messages */
    const char *device, *arch; /* as typed, or NULL */
    bool nearest;
};

/* Whether an answer's `device` is of that architecture; sm_90a counts as sm_90. */
bool device_has_arch(const cJSON *device, const char *arch);
/*
 * The entries for this job on the one device that the query leaves, as answers, whatever their
 * problems. None, or only stale ones, is ERR_MISS; several devices are ERR_INPUT.
 */
cJSON *lock_answers(const cJSON *entries, const struct lock_query *query,
                    const struct loaded_job *loaded, struct err *err);
/* The answer for the job's own problem, or ERR_MISS with the reason. */
cJSON *lock_find(const cJSON *entries, const struct lock_query *query,
                 const struct loaded_job *loaded, struct err *err);

#endif
