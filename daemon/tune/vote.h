/*
 * Whether a reference that nobody chose is outvoted: by more configs than have passed, which agree
 * with one another on other outputs. Some of the rejected configs take turns as the reference of a
 * panel, on each problem that they may have failed at.
 */
#ifndef ISOTUNE_DAEMON_TUNE_VOTE_H
#define ISOTUNE_DAEMON_TUNE_VOTE_H

#include "daemon/tune/panel.h"

enum {
    VOTE_SAMPLE = 8
};

struct dissenter {
    uint32_t *config;
    double votes;     /* its own and its duplicates', scaled up where it is one of a sample */
    bool failed_late; /* and so, unless by chance, on other inputs than the search's */
    bool has_voted;   /* at this problem */
};

struct vote {
    const struct reference_state *reference;
    uint32_t *defender; /* a config that has passed everywhere */
    int64_t passed;
    bool has_second_set;
    struct dissenter dissenters[VOTE_SAMPLE];
    size_t count;
    size_t problem,
        ballots; /* 0 is the job's own, 1 its second set, and then come its validations */
    struct panel panel;
    struct majority majority;
};

/* A vote that was zeroed and has not begun is over, and has found no majority. */
void vote_begin(struct vote *vote, const struct reference_state *reference,
                const uint32_t *defender, bool has_second_set);
/* For a verify at another problem, which has no stored results to draw on. */
void vote_begin_at_other(struct vote *vote, const struct reference_state *reference,
                         const uint32_t *defender, const struct opinions *opinions);
/* For when the pipeline has stopped. */
void vote_clear(struct vote *vote);
/* True once it is over. */
bool vote_advance(struct vote *vote);

#endif
