/* The weights that are fitted to results. */
#include <math.h>

#include "common/search/relevance.h"
#include "tests/support/sample_space.h"

enum {
    RESULTS = 60
};

static struct sample *sample;
static struct relevance relevance;

static void set_up(void)
{
    sample = sample_valid(20, "[[i, j] for i in [1, 2, 4] for j in [1, 2, 4]]; [1, 2, 4, 8]", "");
    relevance_init(&relevance, sample->parameters, sample->parameter_count);
}

static void tear_down(void)
{
    relevance_clear(&relevance);
    sample_free(sample);
}

TestSuite(relevance, .init = set_up, .fini = tear_down);

/* The list's second item and one other parameter count, each times `effect`. */
static void fit(float effect)
{
    static uint32_t rows[RESULTS][SAMPLE_MAX];
    const uint32_t *configs[RESULTS];
    float targets[RESULTS];
    struct rng rng = {1};
    for (size_t i = 0; i < RESULTS; i++) {
        cr_assert(space_sample(sample->space, &rng, rows[i]));
        configs[i] = rows[i];
        targets[i] = effect * ((float)(rows[i][0] % 3) + (rows[i][7] == 2 ? 2.0F : 0));
    }
    relevance_fit(&relevance, configs, targets, RESULTS, 20);
}

Test(relevance, singles_out_a_parameter_and_an_item_of_a_list)
{
    fit(1);
    cr_assert_eq(model_features(relevance.model)->count, 21);
    float least = fminf(relevance.weights[1], relevance.weights[8]);
    for (size_t f = 0; f < 21; f++)
        cr_expect(f == 1 || f == 8 || relevance.weights[f] < least / 20, "feature %zu", f);
    cr_expect_gt(relevance.skill, 0.95);
}

Test(relevance, learns_nothing_from_equal_targets)
{
    fit(0);
    for (size_t f = 0; f < 21; f++)
        cr_expect_eq(relevance.weights[f], 1);
    cr_expect_eq(relevance.skill, 0);
}
