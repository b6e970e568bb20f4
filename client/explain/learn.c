#include "client/explain/learn.h"

#include <stdlib.h>

/* Below this a rule says more about chance than about the kernel. */
#define LEAST_FIT 0.35
/* No rule of two terms costs less. */
#define CHEAPEST_PAIR 22

/* The lesson less the failed rows that `term` holds for. Free its `failed.items`. */
static struct lesson remainder_of(const struct lesson *lesson, const struct term *term)
{
    struct rows left = term_filter(term, lesson->failed, false);
    return (struct lesson){lesson->traits, left, lesson->others, lesson->bystanders};
}

/* The term that covers exactly the failed rows that `first` leaves, if it leaves any. */
static bool complete(const struct lesson *lesson, const struct term *first, struct term *second)
{
    struct lesson rest = remainder_of(lesson, first);
    bool found = rest.failed.count > 0 && learn_exact_term(&rest, second);
    free(rest.failed.items);
    return found;
}

static bool find_exact_pair(const struct lesson *lesson, const struct term *pure, struct rule *out)
{
    struct term second, simpler;
    if (!pure->count || !complete(lesson, pure, &second))
        return false;
    /* The first term was grown to cover much, not to be short. */
    *out = (struct rule){{complete(lesson, &second, &simpler) ? simpler : *pure, second}, 2};
    return true;
}

static void keep_better(const struct lesson *lesson, struct rule rule, struct rule *best,
                        double *best_fit)
{
    if (!rule.terms[rule.count - 1].count)
        return;
    size_t hits = rule_count(&rule, lesson->failed), strays = rule_count(&rule, lesson->others);
    double fit = rule_correlation(hits, lesson->failed.count, strays, lesson->others.count) -
                 FIT_PER_COST * rule_cost(&rule);
    if (2 * hits > lesson->failed.count && fit > *best_fit) {
        *best = rule;
        *best_fit = fit;
    }
}

static struct rule find_inexact(const struct lesson *lesson, const struct likely_terms *likely)
{
    const struct term firsts[] = {likely->fitting, likely->pure};
    struct rule best = {0};
    double fit = LEAST_FIT;
    for (size_t i = 0; i < 2 && likely->fit > LEAST_FIT / 2; i++) {
        struct lesson rest = remainder_of(lesson, &firsts[i]);
        keep_better(lesson, (struct rule){{firsts[i]}, 1}, &best, &fit);
        if (rest.failed.count > 0) {
            struct likely_terms seconds = learn_likely_terms(&rest);
            keep_better(lesson, (struct rule){{firsts[i], seconds.fitting}, 2}, &best, &fit);
            keep_better(lesson, (struct rule){{firsts[i], seconds.pure}, 2}, &best, &fit);
        }
        free(rest.failed.items);
    }
    return best;
}

struct rule learn_rule(const struct lesson *lesson)
{
    struct rule single = {.count = 1}, pair;
    bool exact = learn_exact_term(lesson, &single.terms[0]);
    if (exact && rule_cost(&single) <= CHEAPEST_PAIR)
        return single;
    struct likely_terms likely = learn_likely_terms(lesson);
    if (find_exact_pair(lesson, &likely.pure, &pair) &&
        (!exact || rule_cost(&pair) < rule_cost(&single)))
        return pair;
    return exact ? single : find_inexact(lesson, &likely);
}
