/*
 * From the end of a job's search to its decision.
 *
 *   choose entrants --> VALIDATING --> TIMING --> VOTING --> decided
 *          ^                |            |
 *          +----------------+------------+   failures have let others in; once, for noisy times
 */
#ifndef ISOTUNE_DAEMON_TUNE_CLOSING_H
#define ISOTUNE_DAEMON_TUNE_CLOSING_H

#include "daemon/tune/health.h"
#include "daemon/tune/second_set.h"
#include "daemon/tune/validation.h"
#include "daemon/tune/vote.h"

/* Zero it, and call closing_begin when the search is over. `second` may be advanced before. */
struct closing {
    const struct reference_state *reference;
    struct health *health;
    const uint32_t *previous_winner; /* or NULL */
    enum {
        STEP_VALIDATING,
        STEP_TIMING,
        STEP_VOTING
    } step;
    bool has_timed_again;
    struct second_set second;
    struct validation validation;
    struct final final;
    struct vote vote;
};

/* Borrows all three. */
void closing_begin(struct closing *closing, const struct reference_state *reference,
                   struct health *health, const uint32_t *previous_winner);
/* For when the pipeline has stopped. */
void closing_clear(struct closing *closing);
/* True once the job can be decided, or a verify answered. */
bool closing_advance(struct closing *closing);
/*
 * Adds its warnings, and stores the entrants' times, so call it inside a transaction.
 * `search_was_disturbed` makes the decision suspect.
 */
struct decision closing_decide(struct closing *closing, bool search_was_disturbed);

#endif
