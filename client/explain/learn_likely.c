/* Grows terms a condition at a time, keeping those that gather the failures best. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/explain/learn.h"
#include "common/base/mem.h"

enum {
    BEAM_WIDTH = 8
};

struct tally {
    size_t hits, strays; /* among the failed rows and among the others */
};

struct sprout {
    struct term term;
    struct tally tally;
    double gain;
};

struct beam {
    const struct lesson *lesson;
    struct term parent;
    struct tally parent_tally;
    struct sprout next[BEAM_WIDTH];
    struct likely_terms found;
    size_t pure_hits;
};

static void keep_for_growth(struct beam *beam, struct sprout sprout)
{
    struct sprout *weakest = beam->next;
    for (struct sprout *kept = beam->next; kept < beam->next + BEAM_WIDTH; kept++) {
        /* The same counts are nearly always the same rows under another name. */
        if (kept->tally.hits == sprout.tally.hits && kept->tally.strays == sprout.tally.strays) {
            weakest = kept;
            break;
        }
        weakest = kept->gain < weakest->gain ? kept : weakest;
    }
    if (sprout.gain > weakest->gain)
        *weakest = sprout;
}

static void consider(struct beam *beam, struct condition condition, struct tally tally)
{
    if (tally.hits == 0 || tally.strays == beam->parent_tally.strays)
        return;
    size_t failed = beam->lesson->failed.count, others = beam->lesson->others.count;
    struct term term = beam->parent;
    term.conditions[term.count++] = condition;
    int cost = term_cost(&term);
    double fit = rule_correlation(tally.hits, failed, tally.strays, others) - FIT_PER_COST * cost;
    if (fit > beam->found.fit) {
        beam->found.fit = fit;
        beam->found.fitting = term;
    }
    if (tally.strays > 0) {
        double share = (double)tally.hits / (double)(tally.hits + tally.strays);
        double lift = share * (double)(failed + others) / (double)failed;
        double gain = (double)tally.hits * log(lift) * pow(0.99, cost);
        keep_for_growth(beam, (struct sprout){term, tally, gain});
    } else if (tally.hits > beam->pure_hits ||
               (tally.hits == beam->pure_hits && cost < term_cost(&beam->found.pure))) {
        beam->pure_hits = tally.hits;
        beam->found.pure = term;
    }
}

static struct tally minus(struct tally whole, struct tally part)
{
    return (struct tally){whole.hits - part.hits, whole.strays - part.strays};
}

static struct tally plus(struct tally a, struct tally b)
{
    return (struct tally){a.hits + b.hits, a.strays + b.strays};
}

/* The levels at which failures are more common than in the parent's rows as a whole. */
static void consider_set(struct beam *beam, const struct trait *trait, const struct tally *levels)
{
    struct tally whole = beam->parent_tally, inside = {0};
    uint64_t members = 0;
    for (size_t level = 0; level < trait->level_count; level++) {
        if (levels[level].hits * whole.strays <= levels[level].strays * whole.hits)
            continue;
        members |= UINT64_C(1) << level;
        inside = plus(inside, levels[level]);
    }
    size_t count = (size_t)__builtin_popcountll(members);
    if (count > 1 && count + 1 < trait->level_count)
        consider(beam, (struct condition){trait, RELATION_AMONG, members}, inside);
}

static void consider_trait(struct beam *beam, const struct trait *trait, struct rows failed,
                           struct rows others)
{
    struct tally *levels = xcalloc(trait->level_count, sizeof *levels);
    struct tally whole = beam->parent_tally, below = {0};
    bool plain = trait->kind != TRAIT_PRODUCT;
    for (size_t i = 0; i < failed.count; i++)
        levels[trait->level_of[failed.items[i]]].hits++;
    for (size_t i = 0; i < others.count; i++)
        levels[trait->level_of[others.items[i]]].strays++;
    for (size_t level = 0; level < trait->level_count; level++) {
        struct tally own = levels[level];
        if (trait->ordered)
            consider(beam, (struct condition){trait, RELATION_BELOW, level}, below);
        below = plus(below, own);
        if (trait->ordered)
            consider(beam, (struct condition){trait, RELATION_ABOVE, level}, minus(whole, below));
        if (plain) {
            consider(beam, (struct condition){trait, RELATION_EQUAL, level}, own);
            consider(beam, (struct condition){trait, RELATION_UNEQUAL, level}, minus(whole, own));
        }
    }
    if (plain && trait->level_count <= CONDITION_MAX_SET_LEVELS)
        consider_set(beam, trait, levels);
    free(levels);
}

static void grow(struct beam *beam, const struct term *parent)
{
    const struct lesson *lesson = beam->lesson;
    struct rows failed = term_filter(parent, lesson->failed, true);
    struct rows others = term_filter(parent, lesson->others, true);
    beam->parent = *parent;
    beam->parent_tally = (struct tally){failed.count, others.count};
    for (size_t i = 0; i < lesson->traits->count; i++)
        consider_trait(beam, &lesson->traits->items[i], failed, others);
    free(failed.items);
    free(others.items);
}

struct likely_terms learn_likely_terms(const struct lesson *lesson)
{
    struct beam beam = {.lesson = lesson};
    grow(&beam, &(struct term){0});
    for (size_t length = 1; length < TERM_MAX_CONDITIONS; length++) {
        struct sprout parents[BEAM_WIDTH];
        memcpy(parents, beam.next, sizeof parents);
        memset(beam.next, 0, sizeof beam.next);
        for (size_t i = 0; i < BEAM_WIDTH; i++)
            if (parents[i].term.count)
                grow(&beam, &parents[i].term);
    }
    return beam.found;
}
