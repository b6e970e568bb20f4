/* What every strategy promises. */
#include <math.h>

#include "common/search/search.h"
#include "common/space/word_map.h"
#include "tests/support/sample_space.h"

static struct search *new_search(const struct sample *sample, int strategy, uint64_t seed)
{
    struct search_settings settings = {
        .strategy = strategy, .seed = seed, .population = 40, .generations = 20, .crossover = 0.8};
    return search_new(sample->space, &settings, UINT64_MAX);
}

/* Asks up to `limit` times, answering in random order; returns how many configs came. */
static size_t drain(const struct sample *sample, int strategy, size_t in_flight, double failures,
                    size_t limit)
{
    struct search *search = new_search(sample, strategy, limit + in_flight);
    uint32_t(*waiting)[SAMPLE_MAX] = xcalloc(in_flight, sizeof *waiting);
    struct word_map seen = {0};
    struct rng rng = {9};
    size_t asked = 0, count = 0;
    bool valid = true;
    for (; asked < limit && search_ask(search, waiting[count]); asked++) {
        valid &= sample_judge(sample, waiting[count]) == 1;
        word_map_put(&seen, space_key(sample->space, waiting[count]), 1);
        if (++count < in_flight)
            continue;
        uint32_t *done = waiting[rng_below(&rng, count)];
        search_tell(search, done, rng_unit(&rng) < failures ? INFINITY : 1 + rng_below(&rng, 9));
        memmove(done, waiting[--count], sizeof *waiting);
    }
    cr_assert(valid && seen.count == asked, "strategy %d", strategy);
    word_map_clear(&seen);
    free(waiting);
    search_free(search);
    return asked;
}

Test(strategies, use_up_the_space_without_repeats)
{
    struct sample *sample =
        sample_valid(4, "range(1, 13); range(1, 9); ['a', 'b', None]; [[1, 2], [2, 1], [], 0.5]",
                     "A * B <= 24; C != 'a' or A % 2 == 0");
    size_t valid = (size_t)space_size(sample->space).valid;
    cr_assert_gt(valid, 400); /* More than the model holds. */
    for (int strategy = STRATEGY_AUTO; strategy <= STRATEGY_EXHAUSTIVE; strategy++) {
        cr_assert_eq(drain(sample, strategy, 1, 0, SIZE_MAX), valid);
        cr_assert_eq(drain(sample, strategy, 20, 0.85, SIZE_MAX), valid);
        cr_assert_eq(drain(sample, strategy, 350, 0.2, SIZE_MAX), valid);
        cr_assert_eq(drain(sample, strategy, 8, 1, SIZE_MAX), valid);
    }
    sample_free(sample);
}

Test(strategies, end_on_tiny_spaces)
{
    for (size_t count = 0; count < 3; count++) {
        struct sample *sample = sample_valid(count, "[7]; [1, 2]", "");
        for (int strategy = STRATEGY_AUTO; strategy <= STRATEGY_EXHAUSTIVE; strategy++)
            cr_assert_eq(drain(sample, strategy, 1, 0, SIZE_MAX), count < 2 ? 1 : 2);
        sample_free(sample);
    }
}

Test(strategies, keep_to_a_sparse_space_too_large_to_list)
{
    struct sample *sample =
        sample_valid(12, "range(10)", "A + B + C + D + E + F + G + H + I + J + K + L == 17");
    for (int strategy = STRATEGY_AUTO; strategy <= STRATEGY_EXHAUSTIVE; strategy++)
        cr_assert_eq(drain(sample, strategy, 8, 0.3, 100), 100);
    sample_free(sample);
}

Test(strategies, keep_to_their_shard)
{
    for (int strategy = STRATEGY_AUTO; strategy <= STRATEGY_EXHAUSTIVE; strategy++) {
        size_t total = 0;
        for (uint32_t shard = 0; shard < 3; shard++) {
            struct sample *sample = sample_valid(3, "range(6)", "A <= B");
            space_keep_shard(sample->space, shard, 3);
            total += drain(sample, strategy, 4, 0, SIZE_MAX);
            sample_free(sample);
        }
        cr_assert_eq(total, 126);
    }
}

Test(strategies, never_ask_what_was_claimed_or_told)
{
    struct sample *sample = sample_valid(1, "range(4)", "A > 0");
    for (int strategy = STRATEGY_AUTO; strategy <= STRATEGY_EXHAUSTIVE; strategy++) {
        struct search *search = new_search(sample, strategy, 1);
        uint32_t config[1];
        search_suggest(search, (uint32_t[]){1});
        search_claim(search, (uint32_t[]){1});
        search_tell(search, (uint32_t[]){3}, 1);
        search_tell(search, (uint32_t[]){3}, NAN);
        search_tell(search, (uint32_t[]){0}, 1); /* These two are outside the space. */
        search_claim(search, (uint32_t[]){4});
        cr_assert(search_ask(search, config) && config[0] == 2);
        cr_assert_not(search_ask(search, config));
        search_free(search);
    }
    sample_free(sample);
}

Test(strategies, ask_for_suggestions_first)
{
    struct sample *sample = sample_valid(1, "range(1000)", "A != 5");
    for (int strategy = STRATEGY_AUTO; strategy <= STRATEGY_EVOLUTION; strategy++) {
        struct search *search = new_search(sample, strategy, 1);
        const uint32_t suggested[] = {700, 5, 700, 1000, 30};
        uint32_t config[1];
        for (size_t i = 0; i < COUNT_OF(suggested); i++)
            search_suggest(search, &suggested[i]);
        cr_assert(search_ask(search, config) && config[0] == 700);
        cr_assert(search_ask(search, config) && config[0] == 30);
        search_free(search);
    }
    sample_free(sample);
}

Test(strategies, prefer_suggestions_that_differ)
{
    struct sample *sample = sample_valid(2, "range(100)", "");
    struct search *search = new_search(sample, STRATEGY_AUTO, 1);
    const uint32_t suggested[][2] = {{1, 1}, {1, 2}, {3, 1}, {7, 7}}, order[] = {0, 3, 1, 2};
    uint32_t config[2];
    for (size_t i = 0; i < COUNT_OF(suggested); i++)
        search_suggest(search, suggested[i]);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        cr_assert(search_ask(search, config) &&
                  memcmp(config, suggested[order[i]], sizeof config) == 0);
    search_free(search);
    sample_free(sample);
}

static void check_resume(size_t count, const char *lists, const char *constraints, int strategy)
{
    enum {
        TOTAL = 210,
        DONE = 150
    };
    uint32_t order[TOTAL][SAMPLE_MAX] = {0}, config[SAMPLE_MAX] = {0};
    for (int run = 0; run < 2; run++) {
        struct sample *sample = sample_valid(count, lists, constraints);
        struct search *search = new_search(sample, strategy, 42);
        for (int i = 0; run == 0 && i < TOTAL; i++)
            cr_assert(search_ask(search, order[i]));
        for (int i = DONE; run == 1 && i-- > 0;)
            search_tell(search, order[i], i);
        for (int i = DONE; run == 1 && i < TOTAL; i++)
            cr_assert(search_ask(search, config) && memcmp(config, order[i], sizeof config) == 0);
        search_free(search);
        sample_free(sample);
    }
}

Test(strategies, random_and_exhaustive_resume_in_the_same_order)
{
    for (int strategy = STRATEGY_RANDOM; strategy <= STRATEGY_EXHAUSTIVE; strategy++)
        check_resume(2, "range(20)", "A <= B", strategy);
    check_resume(12, "range(10)", "A + B + C + D + E + F + G + H + I + J + K + L == 17",
                 STRATEGY_RANDOM);
}
