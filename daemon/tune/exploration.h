/* The search of a job: keeping its pipeline full of trials, within the budget. */
#ifndef ISOTUNE_DAEMON_TUNE_EXPLORATION_H
#define ISOTUNE_DAEMON_TUNE_EXPLORATION_H

#include "daemon/tune/trials.h"

struct exploration {
    struct study *study;
    struct searcher *searcher;
    struct trials trials;
    uint64_t cores;          /* that may compile */
    struct config_list owed; /* to be tried before any that the strategy proposes */
    size_t owed_done;
    const struct survey *survey; /* NULL until the space is open */
    uint64_t tried_before;       /* by earlier runs of the job */
    double seconds_before;
    bool space_is_spent, dropped_trials, is_out_of_patience;
    bool is_led;               /* a workload's search does the asking, and takes the answers */
    struct config_list offers; /* from here */
    bool doubts_job; /* the first configs all failed alike, so others from all over are tried */
};

void exploration_init(struct exploration *exploration, struct study *study,
                      struct executor *executor, uint64_t seed, uint64_t cores);
/* Not while its searcher is busy. */
void exploration_clear(struct exploration *exploration);
void exploration_owe(struct exploration *exploration, const uint32_t *config);
/* Has the space opened, once the stored results have been counted. */
void exploration_begin(struct exploration *exploration);

/* Acts on what the strategy has proposed, and on new results. False until the space is open. */
bool exploration_take_news(struct exploration *exploration);
/* Asks for more trials, or drops those that the budget has no room for. */
void exploration_advance(struct exploration *exploration);
/* How many more trials would keep the cores and the devices busy, beside those of `flight`. */
uint64_t exploration_room(const struct exploration *exploration, const struct flight *flight);
/* Whether it has stopped asking for more trials. */
bool exploration_is_ending(const struct exploration *exploration);
bool exploration_is_over(const struct exploration *exploration);
/* These are for when it is over. The second is an answer's `stopped_by`. */
bool exploration_covered_space(const struct exploration *exploration);
const char *exploration_stopped_by(const struct exploration *exploration);

#endif
