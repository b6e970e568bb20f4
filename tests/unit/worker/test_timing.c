#include <criterion/criterion.h>

#include "worker/run/timing.h"

static size_t samples_taken(struct timing timing, double first_ms, double others_ms)
{
    for (double spent_s = 0; !timing_is_enough(&timing, spent_s); timing.count++) {
        timing.samples_ms[timing.count] = timing.count ? others_ms : first_ms;
        spent_s += timing.samples_ms[timing.count] / 1000;
    }
    return timing.count;
}

Test(timing, quick_mode_cuts_only_what_is_clearly_slow)
{
    cr_expect_eq(samples_taken((struct timing){0}, 2, 2), 5);
    cr_expect_eq(samples_taken((struct timing){.best_ms = 1}, 1.2, 1.2), 5);
    cr_expect_eq(samples_taken((struct timing){.best_ms = 1}, 9, 1), 5);
    cr_expect_eq(samples_taken((struct timing){.best_ms = 1}, 2, 2), 2);
    cr_expect_eq(samples_taken((struct timing){0}, 2000, 2000), 1);
}

Test(timing, careful_mode_takes_eight_unless_that_takes_seconds)
{
    struct timing careful = {.careful = true, .best_ms = 0.001};
    cr_expect_eq(samples_taken(careful, 0.01, 0.01), SAMPLING_MAX_SAMPLES);
    cr_expect_eq(samples_taken(careful, 100, 100), 8);
    cr_expect_eq(samples_taken(careful, 3000, 3000), 2);
    cr_expect_not(timing_settle_early(&careful, 3000));
}

Test(timing, only_a_long_first_launch_can_stand_for_the_samples)
{
    struct timing timing = {.best_ms = 0.01};
    cr_expect_not(timing_settle_early(&timing, 5));
    cr_expect(timing_settle_early(&timing, 500));
    cr_expect(timing.count == 1 && timing.samples_ms[0] == 500);
}
