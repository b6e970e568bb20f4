#include "daemon/tune/ranking.h"

#include <math.h>

#include "common/base/stats.h"

static double interquartile(double *samples, size_t count)
{
    return stats_quantile(samples, count, 0.75) - stats_quantile(samples, count, 0.25);
}

struct timing timing_of(double *samples, size_t count, double *round_medians, size_t rounds)
{
    /* A median's standard error is close to the interquartile range over the root of the count.
     * Drift between rounds does not shrink with more samples, so the larger of the two counts. */
    struct timing timing = {stats_median(samples, count), interquartile(samples, count), 0};
    timing.error_ms = fmax(timing.spread_ms / sqrt((double)count),
                           interquartile(round_medians, rounds) / sqrt((double)rounds));
    return timing;
}

static bool is_within_noise(const struct timing *a, const struct timing *b)
{
    return fabs(a->time_ms - b->time_ms) <= 2 * hypot(a->error_ms, b->error_ms);
}

static bool is_within_share(const struct timing *a, const struct timing *b, double share)
{
    return fabs(a->time_ms - b->time_ms) <= share * fmin(a->time_ms, b->time_ms);
}

bool timings_tie(const struct timing *a, const struct timing *b, struct tie_width width)
{
    return is_within_share(a, b, is_within_noise(a, b) ? width.most : width.least);
}

bool timings_are_unclear(const struct timing *a, const struct timing *b, struct tie_width width)
{
    return is_within_noise(a, b) && !is_within_share(a, b, width.most);
}

double ranking_reach(bool is_gpu)
{
    return is_gpu ? 1.15 : 1.5;
}
