/*
 * What the results so far say about where to look: the weight of each feature, which parameters are
 * worth changing, and whether failures follow a pattern.
 */
#ifndef ISOTUNE_FOCUS_H
#define ISOTUNE_FOCUS_H

#include "common/search/history.h"
#include "common/search/relevance.h"

struct focus {
    const struct visited *visited;
    bool is_wide;
    /* Few of many parameters matter. Otherwise all weigh the same, which finds the best sooner. */
    bool is_selective;
    /* Failures at random say nothing of where to look, and would hide the shape of the times. */
    bool with_failures;
    float *weights;                   /* for each feature */
    float appeal[JOB_MAX_PARAMETERS]; /* of each parameter, in proportion to its chance of change */
    struct relevance speed, failure;
    float sharpness;
    uint64_t told_at_review;
};

/* Borrows `visited`. */
void focus_init(struct focus *focus, const struct visited *visited);
void focus_clear(struct focus *focus);
/*
 * After history_rank, with some configs working. It learns once a few results are new, and returns
 * true if a model must be built afresh.
 */
bool focus_review(struct focus *focus, const struct history *history);
/* After focus_review: a parameter with several values, most likely one that matters. */
size_t focus_pick(const struct focus *focus, struct rng *rng);

#endif
