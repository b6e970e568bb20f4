/* What a job takes from the store when it begins: its own results, and earlier jobs' winners. */
#ifndef ISOTUNE_DAEMON_TUNE_HISTORY_H
#define ISOTUNE_DAEMON_TUNE_HISTORY_H

#include "daemon/tune/health.h"

/* The job's seed, else that of the search which this run continues, else a new one. */
uint64_t history_seed(const struct study *study);
/*
 * Suggests earlier winners to the strategy, counts the stored results (or under `force` removes
 * them), and says which configs are owed a trial. Returns the winner that builds have now, or NULL;
 * the caller frees it. Call it inside a transaction.
 */
uint32_t *history_take_up(struct exploration *exploration, struct health *health);
/*
 * Takes the winner from what an earlier method stored for this very job, if this run has failed
 * that config or, with `is_unfounded`, has shown that nothing could be checked.
 */
void history_withdraw_earlier(const struct study *study, bool is_unfounded);

#endif
