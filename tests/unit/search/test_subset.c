#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/rng.h"
#include "common/search/subset.h"

enum {
    CANDIDATES = 11,
    PROBLEMS = 7
};
static const double UNSERVED = 1e4;

static double total_of(const double *cells, unsigned members)
{
    double total = 0;
    for (size_t p = 0; p < PROBLEMS; p++) {
        double least = UNSERVED;
        for (size_t c = 0; c < CANDIDATES; c++)
            least = members >> c & 1 ? fmin(least, cells[c * PROBLEMS + p]) : least;
        total += least;
    }
    return total;
}

static unsigned bits_of(struct subset set)
{
    unsigned members = 0;
    for (size_t i = 0; i < set.count; i++)
        members |= 1U << set.members[i];
    free(set.members);
    return members;
}

/* Few values make ties, and many holes make problems hard to cover. */
static void fill(double *cells, uint64_t seed)
{
    for (size_t i = 0; i < (size_t)CANDIDATES * PROBLEMS; i++) {
        uint64_t draw = rng_mix(seed * 1000 + i);
        cells[i] =
            draw % 10 < seed % 9 ? INFINITY : (double)(draw / 10 % (seed % 2 ? 3 : 1000)) / 100;
    }
}

Test(subset, agrees_with_brute_force_and_has_no_idle_member)
{
    double cells[CANDIDATES * PROBLEMS];
    for (uint64_t seed = 0; seed < 200; seed++) {
        int most = 1 + (int)(seed / 2 % 5);
        fill(cells, seed);
        double best = INFINITY;
        for (unsigned members = 0; members < 1U << CANDIDATES; members++)
            if (__builtin_popcount(members) <= most)
                best = fmin(best, total_of(cells, members));
        struct subset set =
            subset_choose(&(struct costs){cells, CANDIDATES, PROBLEMS}, (size_t)most, 1e9);
        cr_expect(set.is_proven && set.count <= (size_t)most);
        unsigned members = bits_of(set);
        cr_assert_float_eq(total_of(cells, members), best, 1e-6, "seed %d", (int)seed);
        for (size_t c = 0; c < CANDIDATES; c++)
            cr_expect(!(members >> c & 1) || total_of(cells, members & ~(1U << c)) > best + 1e-6);
    }
}

Test(subset, claims_no_proof_when_the_effort_runs_out)
{
    double cells[CANDIDATES * PROBLEMS];
    int unproven = 0;
    for (uint64_t seed = 0; seed < 100; seed += 2) {
        fill(cells, seed);
        struct costs costs = {cells, CANDIDATES, PROBLEMS};
        struct subset quick = subset_choose(&costs, 3, 0);
        double best = total_of(cells, bits_of(subset_choose(&costs, 3, 1e9)));
        unproven += !quick.is_proven;
        cr_expect(total_of(cells, bits_of(quick)) < best + 1e-6 || !quick.is_proven);
    }
    cr_expect_gt(unproven, 0);
}
