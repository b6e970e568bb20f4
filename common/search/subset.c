/*
 * Branch and bound. A candidate's gain can only shrink as others join, so the gains of the best few
 * bound what a branch can reach. Its first dive is the greedy choice, which swaps then improve.
 */
#include "common/search/subset.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

static const double UNSERVED = 1e6, ROUNDING = 1e-13;

struct option {
    size_t candidate;
    double gain;
};

struct solver {
    const struct costs *costs;
    size_t most;
    double effort;
    size_t *path;
    struct subset best;
    double best_total;
};

static const double *row_of(const struct costs *costs, size_t candidate)
{
    return costs->cells + candidate * costs->problems;
}

static bool is_lower(double total, double than)
{
    return total < than - ROUNDING * (1 + than);
}

/* Fills `least` with what the members leave each problem, but for the one at `without`. */
static double total_of(const struct costs *costs, const struct subset *set, size_t without,
                       double *least)
{
    double total = 0;
    for (size_t p = 0; p < costs->problems; p++) {
        least[p] = UNSERVED;
        for (size_t i = 0; i < set->count; i++)
            least[p] = i == without ? least[p] : fmin(least[p], row_of(costs, set->members[i])[p]);
        total += least[p];
    }
    return total;
}

static double total_with(struct solver *solver, const double *least, size_t candidate)
{
    const double *row = row_of(solver->costs, candidate);
    double total = 0;
    for (size_t p = 0; p < solver->costs->problems; p++)
        total += row[p] < least[p] ? row[p] : least[p];
    solver->effort -= (double)solver->costs->problems;
    return total;
}

/* Puts the best candidate at `place`, which may be a new one, if that gains anything. */
static bool improve(struct solver *solver, size_t place, double *least)
{
    bool gains = false;
    total_of(solver->costs, &solver->best, place, least);
    for (size_t candidate = 0; candidate < solver->costs->candidates; candidate++) {
        double total = total_with(solver, least, candidate);
        if (!is_lower(total, solver->best_total))
            continue;
        solver->best_total = total;
        solver->best.members[place] = candidate;
        gains = true;
    }
    solver->best.count += gains && place == solver->best.count;
    return gains;
}

static void start_greedily(struct solver *solver, double *least)
{
    while (solver->best.count < solver->most && improve(solver, solver->best.count, least))
        continue;
    for (size_t place = 0, idle = 0; idle < solver->best.count && solver->effort > 0;
         place = (place + 1) % solver->best.count)
        idle = improve(solver, place, least) ? 0 : idle + 1;
}

static int most_gain_first(const void *a, const void *b)
{
    const struct option *x = a, *y = b;
    if (x->gain != y->gain)
        return x->gain < y->gain ? 1 : -1;
    return (x->candidate > y->candidate) - (x->candidate < y->candidate);
}

/* Those that still gain, the most first. `floor` gets the total if all of them joined. */
static size_t rank(struct solver *solver, const double *least, double total, struct option *options,
                   size_t count, double *floor)
{
    size_t problems = solver->costs->problems, kept = 0;
    double *lowest = xmemdup(least, problems * sizeof *least);
    for (size_t i = 0; i < count; i++) {
        double with = total_with(solver, least, options[i].candidate);
        if (!is_lower(with, total))
            continue;
        for (size_t p = 0; p < problems; p++)
            lowest[p] = fmin(lowest[p], row_of(solver->costs, options[i].candidate)[p]);
        options[kept++] = (struct option){options[i].candidate, total - with};
    }
    *floor = 0;
    for (size_t p = 0; p < problems; p++)
        *floor += lowest[p];
    free(lowest);
    qsort(options, kept, sizeof *options, most_gain_first);
    return kept;
}

static void descend(struct solver *solver, size_t depth, const struct option *offered, size_t count)
{
    double *least = xcalloc(solver->costs->problems, sizeof *least), floor = 0;
    double total =
        total_of(solver->costs, &(struct subset){solver->path, depth, false}, depth, least);
    if (is_lower(total, solver->best_total)) {
        solver->best_total = total;
        solver->best.count = depth;
        memcpy(solver->best.members, solver->path, depth * sizeof *solver->path);
    }
    struct option *options = xcalloc(count + 1, sizeof *options);
    memcpy(options, offered, count * sizeof *options);
    count = depth < solver->most ? rank(solver, least, total, options, count, &floor) : 0;
    for (size_t i = 0; i < count && is_lower(floor, solver->best_total); i++) {
        double reach = total;
        for (size_t j = i; j < count && j < i + solver->most - depth; j++)
            reach -= options[j].gain;
        /* A gain against UNSERVED has lost some digits. */
        if (reach - ROUNDING * total >= solver->best_total)
            break;
        solver->best.is_proven &= solver->effort > 0;
        if (solver->effort <= 0)
            break;
        solver->path[depth] = options[i].candidate;
        descend(solver, depth + 1, options + i + 1, count - i - 1);
    }
    free(options);
    free(least);
}

static bool is_no_worse(struct solver *solver, size_t candidate, size_t than)
{
    size_t p = 0;
    while (p < solver->costs->problems &&
           row_of(solver->costs, candidate)[p] <= row_of(solver->costs, than)[p])
        p++;
    solver->effort -= (double)p + 1;
    return p == solver->costs->problems;
}

/* Leaves out, as far as the effort goes, those that another matches at every problem. */
static size_t list_undominated(struct solver *solver, struct option *options)
{
    size_t count = 0;
    for (size_t candidate = 0; candidate < solver->costs->candidates; candidate++) {
        bool is_matched = false;
        for (size_t i = 0; i < count && !is_matched && solver->effort > 0; i++)
            is_matched = is_no_worse(solver, options[i].candidate, candidate);
        for (size_t i = count; !is_matched && solver->effort > 0 && i-- > 0;)
            if (is_no_worse(solver, candidate, options[i].candidate))
                options[i] = options[--count];
        if (!is_matched)
            options[count++].candidate = candidate;
    }
    return count;
}

struct subset subset_choose(const struct costs *costs, size_t most, double effort)
{
    most = most < costs->problems ? most : costs->problems;
    struct solver solver = {.costs = costs,
                            .most = most,
                            .effort = effort,
                            .path = xcalloc(most + 1, sizeof(size_t)),
                            .best = {xcalloc(most + 1, sizeof(size_t)), 0, true},
                            .best_total = UNSERVED * (double)costs->problems};
    double *least = xcalloc(costs->problems + 1, sizeof *least);
    struct option *options = xcalloc(costs->candidates + 1, sizeof *options);
    start_greedily(&solver, least);
    descend(&solver, 0, options, list_undominated(&solver, options));
    for (size_t i = solver.best.count; i-- > 0;)
        if (!is_lower(solver.best_total, total_of(costs, &solver.best, i, least)))
            solver.best.members[i] = solver.best.members[--solver.best.count];
    free(options);
    free(least);
    free(solver.path);
    return solver.best;
}
