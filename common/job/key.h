/* Content keys. `files` is an object from snapshot name to SHA-256. */
#ifndef ISOTUNE_KEY_H
#define ISOTUNE_KEY_H

#include "common/base/hash.h"
#include "common/job/plan.h"

enum {
    /* Raise it when the parts change, or when checking or timing becomes stricter. */
    KEY_METHOD = 2
};

/*
 * The readable input of a key, an object with one member for each thing that can change the answer.
 * `toolchain` is a probe's. Strategy, seed, budget, timeouts and key order are not in it.
 */
cJSON *key_parts(const struct job *job, const cJSON *files, const char *isolation,
                 const struct device *device, const cJSON *toolchain);
struct digest key_of(const cJSON *parts);
/* Whether `old_parts` are those of the same request under an earlier method. */
bool key_is_earlier_method(const cJSON *old_parts, const cJSON *parts);
/* Says so in an answer whose `method` is an earlier one. One without that member has the first. */
void key_mark_earlier_method(cJSON *answer);
/* The same on every machine and for every problem: it leaves out those parts. */
struct digest key_job_hash(const struct job *job, const cJSON *files);
/* One line, such as "inc/tile.h changed; driver 570.1 is now 580.2". The caller frees it. */
char *key_difference(const cJSON *old_parts, const cJSON *new_parts);
/* Covers all that the compiler sees, and so not the problem unless a define uses it. */
struct digest key_of_binary(const struct job *job, const struct plan *plan, const cJSON *files,
                            const cJSON *toolchain);
/* Copies the job's data files from `all` into `files`. */
void key_add_data_files(const struct job *job, const cJSON *all, cJSON *files);
/* False with ERR_INPUT unless `name` is a relative path that stays inside the snapshot. */
bool key_check_file_name(const char *name, struct err *err);
/* False with ERR_INPUT if `files` lacks one that the job names. */
bool key_check_files(const struct job *job, const cJSON *files, struct err *err);

#endif
