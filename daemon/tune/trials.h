/* The search of a job: keeping its pipeline full, within its budget, and recording results. */
#ifndef ISOTUNE_DAEMON_TUNE_TRIALS_H
#define ISOTUNE_DAEMON_TUNE_TRIALS_H

#include "daemon/tune/candidate.h"
#include "daemon/tune/searcher.h"

struct trials {
    struct searcher *searcher;
    uint64_t seed;
    cJSON *owed; /* configs to try before any that the strategy proposes */
    uint64_t tried, failed, tried_before;
    double seconds_before;
    cJSON *best; /* config and quick time */
    uint32_t *first_good, *last_good;
    size_t listed_left;    /* of the job's `configs`; patience waits for them */
    uint64_t without_gain; /* results in a row, not counting twins */
    bool is_open, dry, cut_short, out_of_patience;
    double compile_total_s;
    uint64_t compiles;
    char *common_failure; /* while every result has been this one */
    uint64_t common_failures;
};

void trials_clear(struct trials *trials);
/* Takes up the stored results and earlier winners, and opens the space. */
void trials_begin(struct tuning *tuning);
/* Asks for more or drops what the budget has no room for; true once the search is over. */
bool trials_advance(struct tuning *tuning);
bool trials_are_over(const struct tuning *tuning);
/* What ended a search that is over: an answer's `stopped_by`. */
const char *trials_stopped_by(const struct tuning *tuning);
/* The trial of that config, whatever the budget says; NULL if it already has a result. */
struct candidate *trials_force(struct tuning *tuning, const uint32_t *config);

/* `site` is NULL if it never ran. Drops the candidate. */
void trials_finish(struct candidate *candidate, const cJSON *result, struct site *site);
/* Finishes a compiled trial without a run if its twin has a result. */
void trials_reuse_twin(struct candidate *candidate);
/* Counts a result, new or stored, and tells the strategy. A failure has an infinite time. */
void trials_count(struct tuning *tuning, const uint32_t *config, double time_ms, bool is_twin);
void trials_note_compile(struct trials *trials, const uint32_t *config, double seconds,
                         bool succeeded);
void trials_note_good(struct tuning *tuning, const uint32_t *config);

#endif
