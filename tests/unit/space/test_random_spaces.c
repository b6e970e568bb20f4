/* Seeded random spaces and expressions, against brute force. */

#include "common/expr/bounds.h"
#include "tests/support/sample_space.h"

static const char *pick(struct rng *rng, const char *const *words, size_t count)
{
    return words[rng_below(rng, count)];
}

static void write_term(struct buf *out, struct rng *rng, size_t names, int depth)
{
    static const char *const FORMS[] = {
        "($ + $)",         "($ + $)",   "($ - $)",      "($ * $)",      "($ * $)",
        "($ // $)",        "($ % $)",   "($ / $)",      "($ ** 2)",     "(2 ** $)",
        "($ << $)",        "(-$)",      "(not $)",      "($ and $)",    "($ or $)",
        "($ if $ else $)", "min($, $)", "max($, $, $)", "abs($)",       "ceil_div($, $)",
        "($ < $)",         "($ == $)",  "($ != $)",     "($ <= $ < $)", "($ in [1, 2])"};
    static const char *const CONSTANTS[] = {"1", "2", "3", "7", "0.1", "9007199254740993"};
    if (depth == 0 && rng_below(rng, 4))
        buf_printf(out, "%c", (int)('A' + rng_below(rng, names)));
    else if (depth == 0)
        buf_puts(out, pick(rng, CONSTANTS, COUNT_OF(CONSTANTS)));
    for (const char *at = depth ? pick(rng, FORMS, COUNT_OF(FORMS)) : ""; *at; at++) {
        if (*at == '$')
            write_term(out, rng, names, (int)rng_below(rng, depth));
        else
            buf_add(out, at, 1);
    }
}

static struct sample *random_sample(struct rng *rng, size_t names, size_t constraint_count)
{
    static const char *const LISTS[] = {
        "[1, 2, 4, 8]",  "[3, 1, 2]",     "range(5)",    "[-2, 0, 3]",
        "[0.5, 1, 2.5]", "[False, True]", "range(1, 7)", "[4]"};
    static const char *const RELATIONS[] = {" <= ", " >= ", " != ", " < ", " == "};
    struct buf lists = {0}, constraints = {0};
    for (size_t i = 0; i < names; i++)
        buf_printf(&lists, "%s;", pick(rng, LISTS, COUNT_OF(LISTS)));
    for (size_t i = 0; i < constraint_count; i++) {
        write_term(&constraints, rng, names, 3);
        buf_puts(&constraints, pick(rng, RELATIONS, COUNT_OF(RELATIONS)));
        write_term(&constraints, rng, names, (int)rng_below(rng, 2));
        buf_puts(&constraints, ";");
    }
    struct sample *sample = sample_new(names, buf_text(&lists), buf_text(&constraints));
    buf_clear(&lists);
    buf_clear(&constraints);
    return sample;
}

static void check_draws(struct sample *sample, struct rng *rng)
{
    for (int i = 0; i < 20; i++) {
        uint32_t config[SAMPLE_MAX];
        cr_assert(space_sample(sample->space, rng, config));
        cr_assert_eq(sample_judge(sample, config), 1);
        size_t keep = rng_below(rng, sample->parameter_count);
        uint32_t kept = config[keep];
        for (size_t p = 0; p < sample->parameter_count; p++)
            config[p] = p == keep ? kept : rng_below(rng, sample->parameters[p].count);
        cr_assert(space_repair(sample->space, keep, config));
        cr_assert(sample_judge(sample, config) == 1 && config[keep] == kept);
    }
}

static void check_members(struct sample *sample)
{
    uint32_t raw[SAMPLE_MAX] = {0}, listed[SAMPLE_MAX] = {0};
    bool more = space_first(sample->space, listed), agrees = true;
    do {
        bool valid = sample_judge(sample, raw) == 1;
        agrees &= space_contains(sample->space, raw) == valid;
        if (valid) {
            agrees &= more && memcmp(raw, listed, sizeof raw) == 0;
            more = space_next(sample->space, listed);
        }
    } while (sample_next_raw(sample, raw));
    cr_assert(agrees && !more);
}

Test(random_spaces, count_list_and_sample_as_brute_force_does)
{
    struct rng rng = {7};
    int accepted = 0;
    for (int round = 0; round < 600; round++) {
        struct sample *sample = random_sample(&rng, 2 + rng_below(&rng, 5), 1 + rng_below(&rng, 3));
        uint32_t raw[SAMPLE_MAX] = {0};
        double valid = 0, faulty = 0;
        do {
            int ruling = sample_judge(sample, raw);
            valid += ruling == 1;
            faulty += ruling == -1;
        } while (sample_next_raw(sample, raw));
        cr_assert_eq(sample->space != NULL, valid > 0 && faulty == 0, "round %d: %s", round,
                     sample->err.msg);
        if (sample->space) {
            struct space_size size = space_size(sample->space);
            cr_assert(size.exact && size.valid == valid, "round %d", round);
            check_members(sample);
            check_draws(sample, &rng);
            accepted++;
        }
        sample_free(sample);
    }
    cr_assert_gt(accepted, 150);
}

static bool bounds_hold(const struct sample *sample, const uint32_t *fixed, unsigned mask,
                        struct bounds bounds)
{
    uint32_t raw[SAMPLE_MAX] = {0};
    bool holds = true;
    do {
        struct value variables[SAMPLE_MAX];
        struct err err;
        double result;
        for (size_t i = 0; i < sample->parameter_count; i++)
            variables[i] = sample->parameters[i].values[mask >> i & 1 ? fixed[i] : raw[i]];
        holds &= expr_eval_double(sample->constraints[0], variables, &result, &err) &&
                 result >= bounds.low && result <= bounds.high;
    } while (sample_next_raw(sample, raw));
    return holds;
}

Test(random_spaces, bounds_hold_every_result)
{
    struct rng rng = {11};
    int decided = 0;
    for (int round = 0; round < 5000; round++) {
        struct sample *sample = random_sample(&rng, 3, 1);
        struct bounds variables[3];
        uint32_t fixed[3];
        unsigned mask = rng_below(&rng, 8);
        for (size_t i = 0; i < 3; i++) {
            const struct parameter *parameter = &sample->parameters[i];
            fixed[i] = rng_below(&rng, parameter->count);
            variables[i] = bounds_of_value(&parameter->values[fixed[i]]);
            for (size_t v = 0; !(mask >> i & 1) && v < parameter->count; v++)
                variables[i] = bounds_join(variables[i], bounds_of_value(&parameter->values[v]));
        }
        struct bounds bounds = expr_bounds(sample->constraints[0], variables);
        cr_assert(bounds.kind == BOUNDS_UNKNOWN || bounds_hold(sample, fixed, mask, bounds), "%s",
                  expr_text(sample->constraints[0]));
        decided += bounds_always_true(bounds) || bounds_always_false(bounds);
        sample_free(sample);
    }
    cr_assert_gt(decided, 1500);
}
