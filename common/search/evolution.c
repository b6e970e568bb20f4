#include "common/search/evolution.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/search/breed.h"

enum {
    MIN_POPULATION = 4, /* a parent and three others */
    MAX_TRIES = 32,
    MAX_TRIALS = 256 /* in flight; an older one competes with the worst member instead */
};

struct trial {
    uint64_t key;
    size_t parent;
};

struct evolution {
    struct visited *visited;
    struct rng rng;
    double crossover;
    size_t population, member_count, capacity, next_parent;
    uint32_t *members; /* only configs that worked */
    double *times_ms;
    struct trial trials[MAX_TRIALS];
    size_t trial_count;
};

struct evolution *evolution_new(struct visited *visited, const struct search_settings *settings)
{
    struct evolution *evolution = xcalloc(1, sizeof *evolution);
    evolution->visited = visited;
    evolution->rng.state = rng_mix(~settings->seed);
    evolution->crossover = settings->crossover;
    evolution->population =
        settings->population < MIN_POPULATION ? MIN_POPULATION : settings->population;
    return evolution;
}

void evolution_free(struct evolution *evolution)
{
    if (!evolution)
        return;
    free(evolution->members);
    free(evolution->times_ms);
    free(evolution);
}

static uint32_t *member(const struct evolution *evolution, size_t index)
{
    return evolution->members + index * evolution->visited->parameter_count;
}

static void pick_others(struct evolution *evolution, size_t parent, size_t others[3])
{
    for (size_t picked = 0; picked < 3;) {
        size_t other = others[picked] = rng_below(&evolution->rng, evolution->member_count);
        bool taken = other == parent;
        for (size_t i = 0; i < picked; i++)
            taken |= others[i] == other;
        picked += !taken;
    }
}

static bool make_trial(struct evolution *evolution, size_t parent, uint32_t *config)
{
    const struct visited *visited = evolution->visited;
    struct rng *rng = &evolution->rng;
    size_t others[3], forced = rng_below(rng, visited->parameter_count);
    pick_others(evolution, parent, others);
    const uint32_t *base = member(evolution, others[0]), *plus = member(evolution, others[1]),
                   *minus = member(evolution, others[2]);
    double scale = 0.5 + 0.5 * rng_unit(rng);
    for (size_t i = 0; i < visited->parameter_count; i++) {
        if (i != forced && rng_unit(rng) >= evolution->crossover)
            continue;
        /* Rounding at random lets a difference of one position count. */
        double position = floor(base[i] + scale * ((double)plus[i] - minus[i]) + rng_unit(rng));
        config[i] = (uint32_t)fmin(fmax(position, 0), (double)visited->parameters[i].count - 1);
    }
    return space_repair(visited->space, forced, config);
}

bool evolution_propose(struct evolution *evolution, uint32_t *config)
{
    struct visited *visited = evolution->visited;
    if (visited->started < evolution->population || evolution->member_count == 0)
        return false;
    /* A population thinned by failures refills from the survivors and from random configs. */
    if (evolution->member_count < evolution->population && rng_below(&evolution->rng, 3) == 0)
        return false;
    size_t parent = evolution->next_parent++ % evolution->member_count;
    for (int attempt = 0; attempt < MAX_TRIES; attempt++) {
        memcpy(config, member(evolution, parent), visited->config_bytes);
        /* Members that have grown alike give no new trial; mutation still does. */
        bool differential = evolution->member_count >= MIN_POPULATION && attempt < MAX_TRIES / 2;
        if (!(differential ? make_trial(evolution, parent, config)
                           : breed_mutant(visited->space, &evolution->rng, config)))
            continue;
        uint64_t key = space_key(visited->space, config);
        if (!visited_is_started(visited, key)) {
            evolution->trials[evolution->trial_count++ % MAX_TRIALS] = (struct trial){key, parent};
            return true;
        }
    }
    return false;
}

static size_t add_place(struct evolution *evolution)
{
    if (evolution->member_count == evolution->capacity) {
        evolution->capacity = 2 * evolution->capacity + 16;
        evolution->members = xreallocarray(evolution->members, evolution->capacity,
                                           evolution->visited->config_bytes);
        evolution->times_ms =
            xreallocarray(evolution->times_ms, evolution->capacity, sizeof(double));
    }
    evolution->times_ms[evolution->member_count] = INFINITY;
    return evolution->member_count++;
}

static size_t rival_of(const struct evolution *evolution, const uint32_t *config)
{
    uint64_t key = space_key(evolution->visited->space, config);
    for (size_t i = 0; i < evolution->trial_count && i < MAX_TRIALS; i++)
        if (evolution->trials[i].key == key)
            return evolution->trials[i].parent;
    size_t worst = 0;
    for (size_t i = 1; i < evolution->member_count; i++)
        if (evolution->times_ms[i] > evolution->times_ms[worst])
            worst = i;
    return worst;
}

void evolution_tell(struct evolution *evolution, const uint32_t *config, double time_ms)
{
    if (!isfinite(time_ms))
        return;
    size_t place = evolution->member_count < evolution->population ? add_place(evolution)
                                                                   : rival_of(evolution, config);
    if (time_ms <= evolution->times_ms[place]) {
        evolution->times_ms[place] = time_ms;
        memcpy(member(evolution, place), config, evolution->visited->config_bytes);
    }
}
