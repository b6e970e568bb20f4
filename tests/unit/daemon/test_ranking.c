#include <criterion/criterion.h>

#include "common/base/mem.h"
#include "common/base/rng.h"
#include "common/base/stats.h"
#include "daemon/tune/ranking.h"

enum {
    PER_ROUND = 25,
    SAMPLES = FINAL_ROUNDS * PER_ROUND
};

/* Each sample is off by up to `noise` either way, and each round is `drift` slower than the last.
 */
static struct timing measure(struct rng *rng, double ms, double noise, double drift)
{
    double samples[SAMPLES], medians[FINAL_ROUNDS];
    for (size_t round = 0; round < FINAL_ROUNDS; round++) {
        double *own = samples + round * PER_ROUND;
        for (size_t i = 0; i < PER_ROUND; i++)
            own[i] = ms + drift * (double)round + noise * (2 * rng_unit(rng) - 1);
        medians[round] = stats_median(own, PER_ROUND);
    }
    return timing_of(samples, SAMPLES, medians, FINAL_ROUNDS);
}

Test(ranking, an_outlier_moves_neither_time_nor_spread)
{
    double samples[] = {1000, 2, 1, 4, 3}, medians[] = {3};
    struct timing timing = timing_of(samples, COUNT_OF(samples), medians, COUNT_OF(medians));
    cr_expect_float_eq(timing.time_ms, 3, 1e-12);
    cr_expect_float_eq(timing.spread_ms, 2, 1e-12);
}

Test(ranking, exact_times_tie_only_within_the_least_share)
{
    struct timing fast = {.time_ms = 100}, near = {.time_ms = 100.9}, far = {.time_ms = 101.1};
    struct timing zero = {0};
    cr_expect(timings_tie(&fast, &near, 0.01) && timings_tie(&near, &fast, 0.01));
    cr_expect(!timings_tie(&fast, &far, 0.01) && !timings_tie(&far, &fast, 0.01));
    cr_expect(timings_tie(&zero, &zero, 0.01) && !timings_tie(&zero, &fast, 0.01));
}

Test(ranking, noise_makes_ties_of_equals_and_not_of_clear_gaps)
{
    struct rng rng = {1};
    int equal_ties = 0, false_ties = 0;
    for (int i = 0; i < 200; i++) {
        struct timing a = measure(&rng, 1, 0.1, 0), b = measure(&rng, 1, 0.1, 0);
        struct timing slower = measure(&rng, 1.1, 0.1, 0);
        equal_ties += timings_tie(&a, &b, 0);
        false_ties += timings_tie(&a, &slower, 0);
    }
    cr_expect_geq(equal_ties, 180);
    cr_expect_eq(false_ties, 0);
}

Test(ranking, drift_between_rounds_widens_a_tie)
{
    struct rng rng = {1};
    struct timing steady = measure(&rng, 1, 0, 0), slower = measure(&rng, 1.05, 0, 0);
    struct timing drifting = measure(&rng, 0.99, 0, 0.04);
    cr_expect_float_eq(drifting.time_ms, slower.time_ms, 1e-9);
    cr_expect(!timings_tie(&steady, &slower, 0.01));
    cr_expect(timings_tie(&steady, &drifting, 0.01));
}
