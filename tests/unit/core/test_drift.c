/* A device that is slow for a stretch of the search. */
#include "tests/unit/core/world.h"

WORLD_SUITE(drift);

enum {
    CONFIGS = 40,
    BEST = 20
};

/* The device is slow from the first so many quick runs until the second. */
static int slow_from, slow_until;

static void a_stranger_comes_and_goes(struct action *action)
{
    int runs = count_actions(QUICK_RUN, -1);
    bool is_slow = action->kind != FINAL_ROUND && runs >= slow_from && runs < slow_until;
    action->time_ms = (action->id == BEST ? 1 : 1.3 + 0.01 * action->id) * (is_slow ? 3 : 1);
}

static const struct client *tune_with_a_stranger(int from, int until, bool exclusive)
{
    slow_from = from;
    slow_until = until;
    world.executor.script = a_stranger_comes_and_goes;
    return tune((struct request){.configs = CONFIGS, .exclusive = exclusive});
}

Test(drift, a_calm_search_takes_nothing_again)
{
    cr_expect_eq(winner(tune_with_a_stranger(0, 0, false)), BEST);
    cr_expect_eq(count_actions(QUICK_RUN, -1), CONFIGS);
    cr_expect_gt(count_actions(READING, 0), 2);
}

Test(drift, a_disturbed_stretch_is_taken_again)
{
    const struct client *client = tune_with_a_stranger(BEST - 4, BEST + 4, false);
    cr_expect_eq(winner(client), BEST);
    cr_expect_not(json_flag(client->answer, "suspect"));
    cr_expect(count_actions(QUICK_RUN, 5) == 1 && count_actions(QUICK_RUN, 35) == 1);
    cr_expect_eq(tried(client), CONFIGS);
}

Test(drift, so_is_one_that_was_there_from_the_start)
{
    cr_expect_eq(winner(tune_with_a_stranger(0, BEST + 4, true)), BEST);
}

Test(drift, one_that_outlasts_the_search_makes_the_winner_suspect)
{
    const struct client *client = tune_with_a_stranger(BEST - 4, 1000, false);
    cr_expect(json_flag(client->answer, "suspect") && has_warning(client, "slowed down"));
    cr_expect_eq(count_actions(QUICK_RUN, BEST), 3);
}

static void one_reading_spikes(struct action *action)
{
    if (action->kind == READING && count_actions(READING, 0) == 2)
        action->time_ms *= 3;
}

Test(drift, one_slow_reading_is_no_drift)
{
    world.executor.script = one_reading_spikes;
    tune((struct request){.configs = CONFIGS});
    cr_expect_eq(count_actions(QUICK_RUN, -1), CONFIGS);
}
