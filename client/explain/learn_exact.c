/*
 * Every condition of an exact term holds for all failed rows, which leaves a few for each trait:
 * the tightest ones. The search takes a row that the term so far still admits, and tries each
 * condition that rejects it.
 */
#include <limits.h>
#include <stdlib.h>

#include "client/explain/learn.h"
#include "common/base/mem.h"

enum {
    MAX_STEPS = 20000000,
    CONDITIONS_PER_TRAIT = 4
};

struct choice {
    struct condition condition;
    int cost;
    uint64_t *admits; /* a bit for each of the lesson's other rows */
};

struct exact_search {
    const struct lesson *lesson;
    struct choice *choices;
    size_t count, words, steps;
    uint64_t *admitted[TERM_MAX_CONDITIONS + 1]; /* by the term's first 0, 1, ... conditions */
    struct term term, best;
    int best_cost;
    size_t best_bystanders;
};

static void offer(struct exact_search *search, struct condition condition)
{
    struct rows others = search->lesson->others;
    uint64_t *admits = xcalloc(search->words, sizeof *admits);
    for (size_t i = 0; i < others.count; i++)
        admits[i / 64] |= (uint64_t)condition_holds(&condition, others.items[i]) << i % 64;
    search->choices[search->count++] =
        (struct choice){condition, condition_cost(&condition), admits};
}

static void offer_tightest(struct exact_search *search, const struct trait *trait)
{
    struct rows failed = search->lesson->failed;
    uint64_t low = UINT64_MAX, high = 0, seen = 0;
    for (size_t i = 0; i < failed.count; i++) {
        uint32_t level = trait->level_of[failed.items[i]];
        low = level < low ? level : low;
        high = level > high ? level : high;
        seen |= UINT64_C(1) << level % 64;
    }
    if (trait->ordered && low > 0)
        offer(search, (struct condition){trait, RELATION_ABOVE, low - 1});
    if (trait->ordered && high + 1 < trait->level_count)
        offer(search, (struct condition){trait, RELATION_BELOW, high + 1});
    if (low == high && trait->level_count > 1)
        offer(search, (struct condition){trait, RELATION_EQUAL, low});
    if (low == high || trait->kind == TRAIT_PRODUCT ||
        trait->level_count > CONDITION_MAX_SET_LEVELS)
        return;
    size_t unseen = trait->level_count - (size_t)__builtin_popcountll(seen);
    if (unseen == 1)
        offer(search, (struct condition){trait, RELATION_UNEQUAL, __builtin_ctzll(~seen)});
    else if (unseen > 1)
        offer(search, (struct condition){trait, RELATION_AMONG, seen});
}

static void take_if_better(struct exact_search *search, int cost)
{
    struct rule rule = {{search->term}, 1};
    size_t bystanders = rule_count(&rule, search->lesson->bystanders);
    search->steps += search->lesson->bystanders.count;
    if (cost == search->best_cost && bystanders >= search->best_bystanders)
        return;
    search->best = search->term;
    search->best_cost = cost;
    search->best_bystanders = bystanders;
}

/* Adds the choice to the term at `depth`. True if no other row is then left. */
static bool narrow(struct exact_search *search, size_t depth, const struct choice *choice,
                   bool is_last)
{
    uint64_t left = 0;
    size_t i = 0;
    for (; i < search->words && !(left && is_last); i++)
        left |= search->admitted[depth + 1][i] = search->admitted[depth][i] & choice->admits[i];
    search->steps += i;
    search->term.conditions[depth] = choice->condition;
    search->term.count = depth + 1;
    return !left;
}

static void extend(struct exact_search *search, size_t depth, size_t length, int cost,
                   bool has_product)
{
    size_t word = 0;
    while (!search->admitted[depth][word])
        word++;
    uint64_t witness = search->admitted[depth][word] & -search->admitted[depth][word];
    for (size_t i = 0; i < search->count && search->steps++ < MAX_STEPS; i++) {
        const struct choice *choice = &search->choices[i];
        bool is_product = choice->condition.trait->kind == TRAIT_PRODUCT;
        bool is_last = depth + 1 == length;
        if (cost + choice->cost > search->best_cost || choice->admits[word] & witness ||
            (is_product && has_product && length > 2))
            continue;
        if (narrow(search, depth, choice, is_last))
            take_if_better(search, cost + choice->cost);
        else if (!is_last)
            extend(search, depth + 1, length, cost + choice->cost, has_product || is_product);
    }
}

bool learn_exact_term(const struct lesson *lesson, struct term *out)
{
    const struct traits *traits = lesson->traits;
    struct exact_search search = {
        .lesson = lesson, .words = lesson->others.count / 64 + 1, .best_cost = INT_MAX};
    search.choices = xcalloc(CONDITIONS_PER_TRAIT * traits->count + 1, sizeof *search.choices);
    for (size_t i = 0; i < traits->count; i++)
        offer_tightest(&search, &traits->items[i]);
    for (size_t depth = 0; depth <= TERM_MAX_CONDITIONS; depth++)
        search.admitted[depth] = xcalloc(search.words, sizeof(uint64_t));
    for (size_t i = 0; i < lesson->others.count; i++)
        search.admitted[0][i / 64] |= UINT64_C(1) << i % 64;
    /* Short terms first, so that running out of steps loses only long ones. */
    for (size_t length = 1; length <= TERM_MAX_CONDITIONS; length++)
        extend(&search, 0, length, 0, false);
    for (size_t depth = 0; depth <= TERM_MAX_CONDITIONS; depth++)
        free(search.admitted[depth]);
    for (size_t i = 0; i < search.count; i++)
        free(search.choices[i].admits);
    free(search.choices);
    *out = search.best;
    return search.best.count > 0;
}
