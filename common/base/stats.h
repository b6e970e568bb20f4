/* Robust summaries of timing samples. */
#ifndef ISOTUNE_STATS_H
#define ISOTUNE_STATS_H

#include <stddef.h>

/* Sorts `samples` in place and interpolates; count > 0, fraction in [0, 1]. */
double stats_quantile(double *samples, size_t count, double fraction);
double stats_median(double *samples, size_t count);

#endif
