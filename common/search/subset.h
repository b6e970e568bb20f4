/* Choosing the few candidates that serve many problems best: each problem takes its cheapest. */
#ifndef ISOTUNE_SEARCH_SUBSET_H
#define ISOTUNE_SEARCH_SUBSET_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SUBSET_MAX_COST = 1000
};

/* A row for each candidate. A cost is from 0 to SUBSET_MAX_COST, or INFINITY if it cannot serve. */
struct costs {
    const double *cells;
    size_t candidates, problems;
};

struct subset {
    size_t *members; /* the caller frees this */
    size_t count;
    bool is_proven; /* no set of at most that size is better */
};

/*
 * The set of at most `most` that serves the most problems, and among those has the least total
 * cost. None of its members could be left out for free. After `effort` looks at a cell, it settles
 * for the best that it has found.
 */
struct subset subset_choose(const struct costs *costs, size_t most, double effort);

#endif
