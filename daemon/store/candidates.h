/*
 * The stored candidates of a job as JSON records, which is how `results`, exports and imports carry
 * them. Tuning uses results.h.
 */
#ifndef ISOTUNE_DAEMON_STORE_CANDIDATES_H
#define ISOTUNE_DAEMON_STORE_CANDIDATES_H

#include "daemon/result.h"
#include "daemon/settings.h"
#include "daemon/store/db.h"

struct fingerprint candidates_fingerprint(const cJSON *record);

/* Adds the record, or replaces the one for its config. */
void candidates_put(struct db *db, int64_t job, const cJSON *record);
/* NULL if there is none. */
cJSON *candidates_get(struct db *db, int64_t job, const cJSON *config);
/* Also true if a duplicate has failed, other than by a time limit. */
bool candidates_has_failed(struct db *db, int64_t job, const cJSON *config);
/*
 * The configs that deserve another try: those that met a lower limit than the job or the daemon has
 * now and, while none has worked, those whose failure said nothing of the config.
 */
cJSON *candidates_to_retry(struct db *db, int64_t job, const struct job *limits,
                           const struct settings *settings);
/* Up to `count` records after the cursor `*after`, which starts at 0 and is 0 again at the end. */
cJSON *candidates_page(struct db *db, int64_t job, int64_t *after, int count);

int64_t candidates_count(struct db *db, int64_t job, enum outcome outcome);
/* True if each kind of failure is stored as often as `counts` says. */
bool candidates_failures_match(struct db *db, int64_t job, const cJSON *counts);
/* Sets `counts`, `failures` and `tried` in `answer`. */
void candidates_summarise(struct db *db, int64_t job, cJSON *answer);

#endif
