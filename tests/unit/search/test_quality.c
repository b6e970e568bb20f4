/* The guided strategies on made-up kernels, against random search with the same seeds. */
#include <math.h>

#include "common/job/element.h"
#include "common/search/search.h"
#include "tests/support/sample_space.h"

enum {
    SEEDS = 8,
    MAX_BUDGET = 800
};

struct scenario {
    struct sample *sample;
    double (*time_ms)(const uint32_t *config); /* at best 1 */
    size_t budget, in_flight;
    double noise;
};

/* A tilted valley over the first six parameters, with its floor at these positions. */
static double valley(const uint32_t *config)
{
    static const double FLOOR[] = {2, 5, 1, 6, 3, 4};
    double sum = 0;
    for (size_t i = 0; i < COUNT_OF(FLOOR); i++) {
        size_t next = (i + 1) % COUNT_OF(FLOOR);
        double offset = config[i] - FLOOR[i];
        sum += fabs(offset) + 0.5 * fabs(offset + config[next] - FLOOR[next]);
    }
    return 1 + sum / 10;
}

/* All twelve parameters matter, some more than others. */
static double wide_valley(const uint32_t *config)
{
    return valley(config) + (valley(config + 6) - 1) / 3;
}

/* Works in 15% of the space. */
static double valley_by_a_cliff(const uint32_t *config)
{
    bool works = config[0] + config[1] <= 7 && config[2] < 3 && config[3] >= 2;
    return works && config[4] + config[5] < 12 ? valley(config) : INFINITY;
}

/* Works at 15% of the points, with no pattern. */
static double valley_with_holes(const uint32_t *config)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < 6; i++)
        hash = rng_mix(hash + config[i] + 1);
    return hash % 100 < 15 ? valley(config) : INFINITY;
}

/* Words whose order says nothing, and a list of two sizes that each matter. */
static double choices(const uint32_t *config)
{
    static const double COST[] = {0.5, 0.9, 0.2, 0, 0.7, 0.4};
    int rows = (int)config[0] / 8, columns = (int)config[0] % 8;
    return 1 + 0.15 * (abs(rows - 5) + abs(columns - 2)) + COST[config[1]] +
           COST[5 - config[2]] / 2 + COST[config[3] + 1] + COST[config[4] + 2];
}

/* The true time of the config that looked best, as a share of the optimum. */
static double run(const struct scenario *scenario, enum strategy strategy, uint64_t seed)
{
    static uint32_t asked[MAX_BUDGET][SAMPLE_MAX];
    struct search_settings settings = {
        .strategy = strategy, .seed = seed, .population = 40, .generations = 20, .crossover = 0.8};
    struct search *search = search_new(scenario->sample->space, &settings, scenario->budget);
    struct rng rng = {seed};
    double best_seen = INFINITY, best = INFINITY;
    for (size_t next = 0, told = 0; told < scenario->budget; told++) {
        while (next < scenario->budget && next < told + scenario->in_flight)
            if (!search_ask(search, asked[next++]))
                cr_assert_fail("the search ended early");
        double time_ms = scenario->time_ms(asked[told]);
        double seen = time_ms * exp(scenario->noise * element_normal(rng_next(&rng), 0));
        search_tell(search, asked[told], seen);
        best = seen < best_seen ? time_ms : best;
        best_seen = fmin(best_seen, seen);
    }
    search_free(search);
    return 1 / best;
}

static void expect_score(struct scenario scenario, enum strategy strategy, double least)
{
    double score = 0, chance = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        score += run(&scenario, strategy, seed) / SEEDS;
        chance += run(&scenario, STRATEGY_RANDOM, seed) / SEEDS;
    }
    cr_assert(score >= least && score > chance + 0.1, "%.3f, random %.3f", score, chance);
    sample_free(scenario.sample);
}

static struct sample *six_sizes(void)
{
    return sample_valid(6, "[2**i for i in range(8)]", "");
}

Test(quality, auto_finds_the_floor)
{
    expect_score((struct scenario){six_sizes(), valley, 150, 8, 0}, STRATEGY_AUTO, 0.95);
}

Test(quality, auto_with_twenty_in_flight)
{
    expect_score((struct scenario){six_sizes(), valley, 150, 20, 0}, STRATEGY_AUTO, 0.95);
}

Test(quality, auto_with_timing_noise)
{
    expect_score((struct scenario){six_sizes(), valley, 150, 8, 0.1}, STRATEGY_AUTO, 0.85);
}

Test(quality, auto_where_a_region_of_85_percent_fails)
{
    expect_score((struct scenario){six_sizes(), valley_by_a_cliff, 200, 8, 0}, STRATEGY_AUTO, 0.9);
}

Test(quality, auto_where_85_percent_fail_at_random)
{
    expect_score((struct scenario){six_sizes(), valley_with_holes, 200, 8, 0}, STRATEGY_AUTO, 0.6);
}

Test(quality, auto_in_a_space_too_large_to_list)
{
    struct sample *sample = sample_valid(
        12, "range(10, 20)", "(A + B + C + D + E + F + G + H + I + J + K + L) % 5 != 0");
    cr_assert_not(space_size(sample->space).exact);
    expect_score((struct scenario){sample, wide_valley, 200, 8, 0}, STRATEGY_AUTO, 0.7);
}

Test(quality, auto_with_words_lists_and_null)
{
    struct sample *sample =
        sample_valid(5,
                     "[[2**i, 2**j] for i in range(8) for j in range(8)];"
                     "['a', 'b', 'c', 'd', 'e', 'f']; ['u', 'v', 'w', 'x', 'y'];"
                     "[[None, True], [None, False], [True, None], [False]];"
                     "[False, None, True]",
                     "");
    expect_score((struct scenario){sample, choices, 100, 8, 0}, STRATEGY_AUTO, 0.95);
}

/* Twenty parameters that do nothing follow the six of the valley. */
static struct sample *wide(void)
{
    return sample_valid(26, "[2**i for i in range(8)]", "");
}

static double valley_beside_a_faulty_switch(const uint32_t *config)
{
    return config[20] < 4 ? INFINITY : valley(config);
}

/* One parameter picks which of two others counts. */
static double valley_with_a_condition(const uint32_t *config)
{
    return valley(config) * (config[10] < 4 ? 1.1 + 0.02 * config[11] : 1 + 0.05 * config[12]);
}

Test(quality, auto_where_most_parameters_do_nothing)
{
    expect_score((struct scenario){wide(), valley, 150, 8, 0.01}, STRATEGY_AUTO, 0.9);
}

Test(quality, auto_in_a_wide_space_of_which_half_fails)
{
    expect_score((struct scenario){wide(), valley_beside_a_faulty_switch, 150, 8, 0}, STRATEGY_AUTO,
                 0.85);
}

Test(quality, auto_in_a_wide_space_with_a_condition)
{
    expect_score((struct scenario){wide(), valley_with_a_condition, 150, 8, 0}, STRATEGY_AUTO, 0.8);
}

/* Each of twenty parameters costs up to a few tenths. */
static double gentle_bowl(const uint32_t *config)
{
    double time_ms = 1;
    for (uint32_t i = 0; i < 20; i++)
        time_ms *= 1 + 0.02 * pow((double)config[i] - i % 5, 2);
    return time_ms;
}

Test(quality, auto_where_all_of_many_parameters_matter)
{
    struct sample *sample = sample_valid(20, "[1, 2, 4, 8, 16]", "");
    expect_score((struct scenario){sample, gentle_bowl, 150, 8, 0}, STRATEGY_AUTO, 0.97);
}

/* How many of the configs from `first` to before `end` have a size that is no power of two. */
static int count_irregular(int first, int end)
{
    struct sample *sample = sample_valid(2, "[1, 2, 4, 8, 16, 32, 3, 6, 12, 24]", "");
    struct search *search =
        search_new(sample->space, &(struct search_settings){.strategy = STRATEGY_AUTO}, 100);
    int count = 0;
    for (int i = 0; i < end; i++) {
        uint32_t config[SAMPLE_MAX];
        cr_assert(search_ask(search, config));
        search_tell(search, config, INFINITY);
        count += i >= first && (config[0] >= 6 || config[1] >= 6);
    }
    search_free(search);
    sample_free(sample);
    return count;
}

Test(quality, auto_begins_with_powers_of_two_but_does_not_insist)
{
    cr_expect_eq(count_irregular(0, 8), 0);
    cr_expect_geq(count_irregular(24, 32), 5);
}

Test(quality, evolution_improves_on_random)
{
    expect_score((struct scenario){six_sizes(), valley, 800, 8, 0}, STRATEGY_EVOLUTION, 0.8);
}

Test(quality, evolution_refills_after_losing_35_of_40)
{
    expect_score((struct scenario){six_sizes(), valley_by_a_cliff, 800, 8, 0}, STRATEGY_EVOLUTION,
                 0.75);
}
