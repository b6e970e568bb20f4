/* Compile times: what is predicted from them, and how they steer `auto`. */
#include <math.h>

#include "common/search/compile_cost.h"
#include "common/search/search.h"
#include "tests/support/sample_space.h"

enum {
    BUDGET = 120,
    SEEDS = 6,
    MANY_SEEDS = 100 /* what one search spends varies by more than the saving */
};

static struct sample *sample;
static struct visited visited;
static struct features features;
static struct compile_cost *costs;

static void set_up(void)
{
    sample = sample_valid(4, "[2**i for i in range(8)]", "");
    visited_init(&visited, sample->space, 1);
    features_init(&features, visited.parameters, visited.parameter_count);
    costs = compile_cost_new(&visited, &features);
}

static void tear_down(void)
{
    compile_cost_free(costs);
    features_clear(&features);
    visited_clear(&visited);
    sample_free(sample);
}

TestSuite(compile_cost, .init = set_up, .fini = tear_down);

/* From 1 to 17 seconds, by the first parameter alone. */
static double compile_s(const uint32_t *config)
{
    return pow(1.5, config[0]);
}

/* Random configs, `scale` times as slow, of which those over `waited_s` are still compiling. */
static void observe(size_t count, double scale, double waited_s)
{
    uint32_t config[SAMPLE_MAX];
    struct rng rng = {count};
    for (size_t i = 0; i < count; i++) {
        cr_assert(space_sample(sample->space, &rng, config));
        double seconds = scale * compile_s(config);
        compile_cost_note(costs, config, 0.01, false);
        compile_cost_note(costs, config, fmin(seconds, waited_s), seconds <= waited_s);
    }
    compile_cost_fit(costs);
}

static float cost_at(uint32_t first)
{
    return compile_cost_of(costs, (uint32_t[]){first, 3, 4, 3});
}

Test(compile_cost, follows_the_parameter_that_matters)
{
    observe(40, 1, INFINITY);
    for (uint32_t first = 0; first < 8; first++)
        cr_assert_float_eq(cost_at(first) / compile_s(&first), 1, 0.1);
}

Test(compile_cost, is_the_same_for_all_while_compiles_are_quick)
{
    observe(40, 0.05, INFINITY);
    cr_assert(cost_at(0) == 1 && cost_at(7) == 1);
}

Test(compile_cost, forgets_old_compiles)
{
    observe(300, 10, INFINITY);
    observe(200, 1, INFINITY);
    cr_assert_float_eq(cost_at(4) / compile_s((uint32_t[]){4}), 1, 0.1);
}

Test(compile_cost, counts_an_unfinished_compile_only_as_a_least_time)
{
    compile_cost_note(costs, (uint32_t[]){3, 3, 4, 3}, 2, true);
    compile_cost_note(costs, (uint32_t[]){0, 3, 4, 3}, 0.1, false);
    compile_cost_fit(costs);
    cr_assert_float_eq(cost_at(0), 2, 0.01);
    compile_cost_note(costs, (uint32_t[]){7, 3, 4, 3}, 8, false);
    compile_cost_fit(costs);
    cr_assert(cost_at(7) > 7 && cost_at(0) < 2, "%g, %g", cost_at(7), cost_at(0));
}

static struct search *start(uint64_t seed, uint64_t budget)
{
    struct search_settings settings = {.strategy = STRATEGY_AUTO, .seed = seed};
    return search_new(sample->space, &settings, budget);
}

struct step {
    double compile_s;
    bool is_optimum;
};

static struct step try_next(struct search *search, uint32_t best_first, bool charged)
{
    uint32_t config[SAMPLE_MAX];
    cr_assert(search_ask(search, config));
    double distance = fabs((double)config[0] - best_first) + fabs(config[1] - 5.0) +
                      fabs(config[2] - 2.0) + fabs(config[3] - 4.0);
    if (charged)
        search_charge(search, config, compile_s(config), true);
    search_tell(search, config, 1 + distance);
    return (struct step){compile_s(config), distance == 0};
}

struct spending {
    double early_s; /* on the compiles of the first third of the budget */
    int optima;     /* the seeds that found the best config */
};

static struct spending spend(uint32_t best_first, bool charged, uint64_t seeds, size_t asks)
{
    struct spending spending = {0};
    for (uint64_t seed = 0; seed < seeds; seed++) {
        struct search *search = start(seed, BUDGET);
        for (size_t i = 0; i < asks; i++) {
            struct step step = try_next(search, best_first, charged);
            spending.early_s += i < BUDGET / 3 ? step.compile_s : 0;
            spending.optima += step.is_optimum;
        }
        search_free(search);
    }
    return spending;
}

Test(compile_cost, makes_auto_try_cheap_configs_first)
{
    double cost_aware_s = spend(3, true, MANY_SEEDS, BUDGET / 3).early_s;
    double blind_s = spend(3, false, MANY_SEEDS, BUDGET / 3).early_s;
    cr_assert(cost_aware_s < 0.8 * blind_s, "%.0f s against %.0f s", cost_aware_s, blind_s);
}

/* Of the configs from the 150th to the 250th. */
static double late_spending_s(uint64_t patience)
{
    double spent_s = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct search *search = start(seed, search_expected_length(UINT64_MAX, patience));
        for (size_t i = 0; i < 250; i++) {
            struct step step = try_next(search, 3, true);
            spent_s += i < 150 ? 0 : step.compile_s;
        }
        search_free(search);
    }
    return spent_s;
}

Test(compile_cost, counts_for_longer_only_with_a_long_patience)
{
    double long_s = late_spending_s(150), short_s = late_spending_s(30);
    cr_assert(long_s < 0.9 * short_s, "%.0f s against %.0f s", long_s, short_s);
    cr_assert_eq(late_spending_s(UINT64_MAX), short_s);
    cr_assert_eq(search_expected_length(BUDGET, 150), BUDGET);
}

Test(compile_cost, does_not_hide_a_best_config_that_is_the_costliest)
{
    cr_assert_eq(spend(7, true, SEEDS, BUDGET).optima, SEEDS);
}
