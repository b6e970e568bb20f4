/* The stored candidates of a job. A record is a candidate as `results` shows it. */
#ifndef ISOTUNE_DAEMON_STORE_CANDIDATES_H
#define ISOTUNE_DAEMON_STORE_CANDIDATES_H

#include "common/job/job.h"
#include "common/job/outcome.h"
#include "daemon/store/db.h"

/* Adds the record, or replaces the one for its config. */
void candidates_put(struct db *db, int64_t job, const cJSON *record);
/* NULL if there is none. */
cJSON *candidates_get(struct db *db, int64_t job, const cJSON *config);
bool candidates_has(struct db *db, int64_t job, const cJSON *config);
/* Also true if a twin has failed, other than by a time limit. */
bool candidates_has_failed(struct db *db, int64_t job, const cJSON *config);

/* Two records with the same binary and launch are twins; only one of them has run. */
bool candidates_are_twins(const cJSON *a, const cJSON *b);
/* The twin of `record` that has run, or NULL. */
cJSON *candidates_original(struct db *db, int64_t job, const cJSON *record);
/* An array of the record's twins and itself, as far as they are stored. */
cJSON *candidates_family(struct db *db, int64_t job, const cJSON *record);
/* An array of failed records, but for timeouts, that have a twin which is filed as working. */
cJSON *candidates_contradicted(struct db *db, int64_t job);

void candidates_remove(struct db *db, int64_t job, const cJSON *config);
void candidates_remove_outcome(struct db *db, int64_t job, enum outcome outcome);
void candidates_remove_all(struct db *db, int64_t job);
/*
 * The configs that deserve another try: those that met a shorter time limit than the job has now
 * and, while none has worked, those whose failure said nothing of the config.
 */
cJSON *candidates_to_retry(struct db *db, int64_t job, const struct job *limits);

/* An array of the fastest working records, without twins. */
cJSON *candidates_fastest(struct db *db, int64_t job, int count);
/* Up to `count` records that follow the cursor `*after`. It starts at 0, and is 0 again at the end.
 */
cJSON *candidates_page(struct db *db, int64_t job, int64_t *after, int count);
/* Calls back with each config, oldest first, and its time, which is INFINITY for a failure. */
void candidates_each(struct db *db, int64_t job,
                     void (*visit)(void *context, const cJSON *config, double time_ms,
                                   bool is_twin),
                     void *context);
/* True if each kind of failure is stored as often as `counts` says. */
bool candidates_failures_match(struct db *db, int64_t job, const cJSON *counts);
/* Sets `counts`, `failures` and `tried` in `answer`. */
void candidates_summarise(struct db *db, int64_t job, cJSON *answer);

#endif
