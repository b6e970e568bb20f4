#include "common/base/stats.h"

#include <stdlib.h>

static int compare_samples(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double stats_quantile(double *samples, size_t count, double fraction)
{
    qsort(samples, count, sizeof *samples, compare_samples);
    double position = fraction * (double)(count - 1);
    size_t below = (size_t)position;
    double weight = position - (double)below;
    if (weight == 0 || below + 1 >= count || samples[below] == samples[below + 1])
        return samples[below];
    return samples[below] + weight * (samples[below + 1] - samples[below]);
}

double stats_median(double *samples, size_t count)
{
    return stats_quantile(samples, count, 0.5);
}
