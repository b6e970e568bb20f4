/* The running totals of a search, and what they say about going on. No I/O. */
#ifndef ISOTUNE_DAEMON_TUNE_SCORES_H
#define ISOTUNE_DAEMON_TUNE_SCORES_H

#include "daemon/result.h"

/* Zero it to begin. */
struct scores {
    uint64_t tried, failed;
    uint32_t *best; /* by quick timing; NULL until a config has worked */
    double best_ms;
    uint32_t *first_good;  /* the oldest that has worked, or NULL */
    size_t listed_left;    /* of the job's `configs`; patience waits for them */
    uint64_t without_gain; /* results in a row, not counting duplicates */

    uint64_t new_results; /* in this run of the job */
    char *common_failure; /* the detail of all of those, if they all failed alike and in general */
};

/* Whether it is one of the `configs` that go before a search. A list that is the space has none. */
bool scores_patience_awaits(const struct job *job, const uint32_t *config);
void scores_clear(struct scores *scores);
/* Counts a result, new or stored. A failure has an infinite time. */
void scores_add(struct scores *scores, const struct job *job, const uint32_t *config,
                double time_ms, bool is_duplicate);
/* Also call this for a new result, before scores_add. */
void scores_watch_failures(struct scores *scores, const struct result *result);
/* Takes what only the opened space knows. Stored results outside a shard are not the shard's. */
void scores_open(struct scores *scores, size_t listed_left, const uint64_t *tried_in_shard);

bool scores_are_out_of_patience(const struct scores *scores, uint64_t patience);
/* How many results in a row have failed in one way that says nothing of the config, if all have. */
uint64_t scores_common_failures(const struct scores *scores);

#endif
