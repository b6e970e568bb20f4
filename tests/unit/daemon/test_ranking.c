#include <criterion/criterion.h>

#include "common/base/mem.h"
#include "common/base/rng.h"
#include "common/base/stats.h"
#include "daemon/tune/ranking.h"

enum {
    PER_ROUND = 25,
    SAMPLES = FINAL_ROUNDS * PER_ROUND
};

static const struct tie_width WIDE = {0.01, 0.5};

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
    cr_expect(timings_tie(&fast, &near, WIDE) && timings_tie(&near, &fast, WIDE));
    cr_expect(!timings_tie(&fast, &far, WIDE) && !timings_tie(&far, &fast, WIDE));
    cr_expect(timings_tie(&zero, &zero, WIDE) && !timings_tie(&zero, &fast, WIDE));
}

Test(ranking, noise_makes_ties_of_equals_and_not_of_clear_gaps)
{
    struct rng rng = {1};
    int equal_ties = 0, false_ties = 0;
    for (int i = 0; i < 200; i++) {
        struct timing a = measure(&rng, 1, 0.1, 0), b = measure(&rng, 1, 0.1, 0);
        struct timing slower = measure(&rng, 1.1, 0.1, 0);
        equal_ties += timings_tie(&a, &b, (struct tie_width){0, 0.5});
        false_ties += timings_tie(&a, &slower, (struct tie_width){0, 0.5});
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
    cr_expect(!timings_tie(&steady, &slower, WIDE));
    cr_expect(timings_tie(&steady, &drifting, WIDE));
}

Test(ranking, no_noise_widens_a_tie_past_the_most)
{
    struct tie_width width = {0.01, 0.03};
    struct timing fast = {.time_ms = 0.163, .error_ms = 0.01}, near = {.time_ms = 0.167};
    struct timing slow = {.time_ms = 2.94, .error_ms = 2}, steady = {.time_ms = 2.94};
    cr_expect(timings_tie(&fast, &near, width) && !timings_are_unclear(&fast, &near, width));
    cr_expect(!timings_tie(&fast, &slow, width) && timings_are_unclear(&fast, &slow, width));
    cr_expect(!timings_tie(&fast, &steady, width) && !timings_are_unclear(&fast, &steady, width));
}
