/* Stored jobs as clients see them (docs/protocol.md). */
#ifndef ISOTUNE_DAEMON_API_ANSWER_H
#define ISOTUNE_DAEMON_API_ANSWER_H

#include "daemon/tune/tuning.h"

/* Store failures come through db_check. */
cJSON *answer_new(struct db *db, const struct job_row *row, const char *match, bool running);
/* True if tuning `job` would add nothing to the row. */
bool answer_is_complete(struct db *db, const struct settings *settings, const struct job_row *row,
                        const struct job *job);
/* Adds a warning if the job set only seconds or patience, and the default candidates ended it. */
void answer_warn_of_default_budget(cJSON *answer, struct db *db, const struct job_row *row,
                                   const struct job *job);
/* The same, for a search that is known to have ended at so many candidates. */
void answer_warn_of_default_limit(cJSON *answer, const struct job *job, uint64_t candidates);
/* Of a job that has just ended. NULL if it ended in an error other than that no config works. */
cJSON *answer_of_tuning(const struct tuning *tuning);
/* Sets what a member of a workload's order says of its stored job, which is `id` or 0. */
void answer_take_stored(struct db *db, const struct settings *settings, struct order *member,
                        int64_t id);

#endif
