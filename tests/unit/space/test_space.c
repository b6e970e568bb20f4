#include <math.h>

#include "common/space/word_map.h"
#include "tests/support/sample_space.h"

#define SUM_OF_12 "A + B + C + D + E + F + G + H + I + J + K + L"

static void expect_count(size_t count, const char *lists, const char *constraints, double valid)
{
    struct sample *sample = sample_valid(count, lists, constraints);
    struct space_size size = space_size(sample->space);
    cr_assert(size.exact && size.valid == valid, "%s: %.17g, exact %d", constraints, size.valid,
              size.exact);
    sample_free(sample);
}

static void expect_refusal(size_t count, const char *lists, const char *constraints,
                           const char *start, const char *part)
{
    struct sample *sample = sample_new(count, lists, constraints);
    const char *message = sample->err.msg;
    cr_assert(!sample->space && sample->err.code == ERR_INPUT, "%s", constraints);
    cr_assert(strstr(message, start) == message && strstr(message, part), "%s", message);
    sample_free(sample);
}

/* How many different configs `draws` samples give; each must be valid. */
static size_t distinct_samples(struct sample *sample, int draws)
{
    struct word_map seen = {0};
    struct rng rng = {3};
    uint32_t config[SAMPLE_MAX];
    for (int i = 0; i < draws; i++) {
        cr_assert(space_sample(sample->space, &rng, config) && sample_judge(sample, config) == 1);
        word_map_put(&seen, space_key(sample->space, config), 1);
    }
    size_t count = seen.count;
    word_map_clear(&seen);
    return count;
}

Test(space, counts_huge_spaces_exactly_when_their_constraints_are_local)
{
    expect_count(12, "range(10)", "", 1e12);
    expect_count(12, "range(10)", "A < B; C < D; E == F", 45 * 45 * 10 * 1e6);
    expect_count(12, "range(10)",
                 "A <= B; B <= C; C <= D; D <= E; E <= F; F <= G; G <= H; H <= I; I <= J; J <= K;"
                 "K <= L",
                 293930); /* 21 choose 9 */
}

Test(space, counts_huge_spaces_exactly_when_bounds_cut_them_down)
{
    expect_count(12, "range(10)", SUM_OF_12 " == 103", 4368); /* 16 choose 5 */
    expect_count(12, "range(1, 11)", "A * B * C * D * E * F * G * H * I * J * K * L <= 3", 25);
    expect_count(12, "range(10)", SUM_OF_12 " > 0", 1e12 - 1);
}

Test(space, counts_beyond_a_double_are_not_called_exact)
{
    expect_count(15, "range(11)", "", 4177248169415651);
    struct sample *sample = sample_valid(16, "range(11)", "");
    cr_assert_not(space_size(sample->space).exact);
    cr_assert_float_eq(space_size(sample->space).valid / pow(11, 16), 1, 1e-12);
    sample_free(sample);
}

Test(space, a_space_without_parameters_has_one_config)
{
    expect_count(0, "", "1 < 2", 1);
}

Test(space, a_guard_works_wherever_it_is_listed)
{
    expect_count(2, "range(1, 5); range(3)", "B > 0; A % B == 0", 6);
    expect_count(2, "range(1, 5); range(3)", "A % B == 0; B > 0", 6);
    expect_count(4, "range(3)", "min(B, C, D) > 0; A % B == 0", 20);
}

Test(space, an_unguarded_error_names_the_constraint_and_the_values)
{
    expect_refusal(2, "[4, 6]; [2, 0]", "A > 0; A % B == 0", "constraints[1]: ", "A=4, B=0");
    expect_refusal(1, "[0]", "1 / A > 0", "constraints[0]: ", "1 / A > 0");
}

Test(space, an_empty_space_names_the_constraint_that_empties_it)
{
    expect_refusal(3, "range(4)", "A > 1; C < 3; A + B < 2; B < 3",
                   "constraints[2]: ", "A + B < 2");
    expect_refusal(1, "range(4)", "1 > 2; A > 1", "constraints[0]: ", "is empty:");
    expect_refusal(12, "range(10)", "A > 0;" SUM_OF_12 " > 108", "constraints[1]: ", "is empty:");
    expect_refusal(2, "[1]; []", "", "parameters.B: ", "no values");
}

Test(space, emptiness_that_is_not_proven_is_not_claimed)
{
    expect_refusal(12, "range(0, 20, 2)", "(" SUM_OF_12 ") % 2 == 1",
                   "constraints[0]: ", "too sparse");
}

Test(space, estimates_what_it_cannot_count)
{
    struct sample *sample = sample_valid(12, "range(10)", "(" SUM_OF_12 ") % 10 == 0");
    struct space_size size = space_size(sample->space);
    cr_assert(!size.exact && size.raw == 1e12);
    cr_assert_float_eq(size.valid / 1e11, 1, 0.1);
    cr_assert_eq(distinct_samples(sample, 500), 500);
    sample_free(sample);
}

Test(space, samples_a_huge_and_very_sparse_space)
{
    /* Two valid configs in a hundred thousand, and 17 million in all. */
    struct sample *sample = sample_valid(12, "range(10)", SUM_OF_12 " == 17");
    cr_assert_not(space_size(sample->space).exact);
    cr_assert_float_eq(log10(space_size(sample->space).valid), 7.3, 1);
    cr_assert_gt(distinct_samples(sample, 300), 290);
    sample_free(sample);
}

Test(space, samples_where_bounds_give_no_help)
{
    struct sample *sample =
        sample_valid(12, "range(10)", "sum([A, B, C, D, E, F, G, H, I, J, K, L]) <= 8");
    cr_assert_gt(distinct_samples(sample, 300), 250);
    sample_free(sample);
}

Test(space, samples_evenly)
{
    struct sample *sample = sample_valid(2, "range(4)", "B <= A");
    struct rng rng = {5};
    int hits[4] = {0};
    for (int i = 0; i < 10000; i++) {
        uint32_t config[2];
        space_sample(sample->space, &rng, config);
        hits[config[0]]++;
    }
    for (int a = 0; a < 4; a++)
        cr_assert_lt(abs(hits[a] - 1000 * (a + 1)), 200);
    sample_free(sample);
}

Test(space, listing_leaps_over_invalid_stretches)
{
    const char *constraints[] = {"A + L == 18", "A + L == 18;" SUM_OF_12 " >= 75",
                                 "A + L == 18; (" SUM_OF_12 ") % 7 == 0"};
    for (size_t i = 0; i < COUNT_OF(constraints); i++) {
        struct sample *sample = sample_valid(12, "range(10)", constraints[i]);
        uint32_t config[SAMPLE_MAX];
        cr_assert(space_first(sample->space, config));
        for (int step = 0; step < 200; step++)
            cr_assert(sample_judge(sample, config) == 1 && space_next(sample->space, config));
        sample_free(sample);
    }
}

Test(space, shards_split_the_space)
{
    struct word_map seen = {0};
    double total = 0;
    for (uint32_t shard = 0; shard < 3; shard++) {
        struct sample *sample = sample_valid(3, "range(6)", "A <= B");
        uint32_t config[SAMPLE_MAX];
        struct rng rng = {shard};
        space_keep_shard(sample->space, shard, 3);
        for (bool more = space_first(sample->space, config); more;
             more = space_next(sample->space, config)) {
            cr_assert_not(word_map_get(&seen, space_key(sample->space, config)));
            word_map_put(&seen, space_key(sample->space, config), shard + 1);
        }
        cr_assert(space_sample(sample->space, &rng, config));
        cr_assert_eq(word_map_get(&seen, space_key(sample->space, config)), shard + 1);
        total += space_size(sample->space).valid;
        sample_free(sample);
    }
    cr_assert(total == 126 && seen.count == 126);
    word_map_clear(&seen);
}

Test(space, rows_make_a_space)
{
    struct sample *sample = sample_valid(2, "range(3)", "");
    const uint32_t rows[] = {2, 0, 0, 1, 2, 0, 2, 2};
    struct space *space = space_of_rows(sample->parameters, 2, rows, 2, 4);
    uint32_t config[2];
    cr_assert(space_size(space).valid == 3 && space_size(space).raw == 9);
    cr_assert(space_first(space, config) && config[0] == 0 && config[1] == 1);
    cr_assert(space_next(space, config) && config[0] == 2 && config[1] == 0);
    cr_assert_not(space_contains(space, (uint32_t[]){1, 1}));
    cr_assert_not(space_contains(space, (uint32_t[]){2, 3}));
    space_free(space);
    sample_free(sample);
}
