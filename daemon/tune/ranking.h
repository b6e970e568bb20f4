/* From the samples of a final to times, spreads and ties. No I/O. */
#ifndef ISOTUNE_DAEMON_TUNE_RANKING_H
#define ISOTUNE_DAEMON_TUNE_RANKING_H

#include <stdbool.h>
#include <stddef.h>

enum {
    FINAL_ROUNDS = 4
};

struct timing {
    double time_ms;   /* the median of all samples */
    double spread_ms; /* their interquartile range */
    double error_ms;  /* how far the median may be off */
};

/* Sorts both arrays. Neither may be empty. */
struct timing timing_of(double *samples, size_t count, double *round_medians, size_t rounds);

/* Shares of the faster time. */
struct tie_width {
    double least; /* any difference up to this is a tie */
    double most;  /* and none above this, however noisy the times */
};

bool timings_tie(const struct timing *a, const struct timing *b, struct tie_width width);
/* Whether they are too far apart to tie, and yet the noise could explain it. */
bool timings_are_unclear(const struct timing *a, const struct timing *b, struct tie_width width);

/* Quick timings are good to within this factor, so a config that is slower cannot be the best. */
double ranking_reach(bool is_gpu);

#endif
