/*
 * Choosing the reference, and running it once on each device to make the inputs and the expected
 * outputs. Where the job names none, it is the default or else the first config that runs. Those
 * candidates are trials: one that fails is filed like any other, and one that works is timed later.
 */
#ifndef ISOTUNE_DAEMON_TUNE_REFERENCE_H
#define ISOTUNE_DAEMON_TUNE_REFERENCE_H

#include "daemon/tune/exploration.h"

struct reference_state {
    struct study *study;
    struct exploration *exploration;
    struct task *task; /* the run that is under way, or NULL */
    bool is_chosen;
    bool has_gaps;     /* it leaves part of an output unwritten */
    uint32_t *config;  /* once it is chosen, if it is a config */
    size_t step;       /* the next candidate: 0 is the default, then come the survey's firsts */
    bool list_is_over; /* whichever trial comes first will do */
};

/* For when the stored results have been taken up. */
void reference_init(struct reference_state *reference, struct exploration *exploration);
void reference_clear(struct reference_state *reference);
void reference_advance(struct reference_state *reference);
void reference_on_result(struct reference_state *reference, const struct result *result);
/* By the job's `reference`, so that no config may stand in for it. */
bool reference_is_named(const struct job *job);
/* Whether it is the reference only because it ran first. */
bool reference_is_arbitrary(const struct reference_state *reference);
/* Warns if nearly all configs contradict the reference. */
void reference_review(const struct reference_state *reference);

#endif
