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
/* `least_share` of the faster time always counts as a tie. */
bool timings_tie(const struct timing *a, const struct timing *b, double least_share);

#endif
