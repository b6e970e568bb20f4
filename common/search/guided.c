#include "common/search/guided.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/search/breed.h"
#include "common/search/focus.h"
#include "common/search/pool.h"

enum {
    FIRST_POPULATION = 8,
    MAX_OPENING = 40,
    LEADERS = 8,  /* each of these has its neighbours scored */
    PARENTS = 24, /* these breed */
    MAX_NEIGHBOURS = 128,
    BROOD = 2 * BLOCK_LANES,
    FIRST_BROOD = 16 * BLOCK_LANES,
    TRIES_PER_CHILD = 3,
    BLIND_DRAWS = 16,
    MAX_BLIND = 24 /* if none of so many works, it may be the irregular configs that do */
};

/* How far the search ranges. A model with fitted weights is the surer of itself. */
struct manner {
    float widening;         /* rank targets are rougher than a Gaussian process expects */
    uint64_t modest_one_in; /* of the proposals; the others are ambitious */
};
static const struct manner EVEN = {1.5F, 2}, SELECTIVE = {2.5F, 6};

/* An ambitious proposal aims this many deviations above the best, which takes it further afield. */
static const float AMBITION = 1.3F;
/*
 * Scores are divided by the compile cost to this power at first. The power then falls to zero,
 * since the best config may be slow to compile.
 */
static const float COST_EXPONENT = 2;

struct guided {
    struct visited *visited;
    struct rng rng;
    uint64_t opening;    /* until this many have started, all proposals are ambitious */
    uint64_t cost_aware; /* until this many have started, compile costs count */
    uint64_t proposals;
    struct history history;
    struct model *model;
    size_t entry_of[MODEL_CAPACITY],
        entries_seen; /* which entries of the history the model holds */
    struct focus focus;
    struct compile_cost *costs;
    struct pool *pool;
    uint64_t leader_keys[LEADERS]; /* those whose neighbours the pool has seen */
};

struct guided *guided_new(struct visited *visited, uint64_t seed, uint64_t budget)
{
    struct guided *guided = xcalloc(1, sizeof *guided);
    guided->visited = visited;
    guided->rng.state = rng_mix(~seed);
    uint64_t most_of_budget = budget - budget / 5;
    guided->opening = most_of_budget < MAX_OPENING ? most_of_budget : MAX_OPENING;
    guided->cost_aware = 1 + budget / 2;
    history_init(&guided->history, visited);
    focus_init(&guided->focus, visited);
    guided->model = model_new(visited->parameters, visited->parameter_count);
    guided->costs = compile_cost_new(visited, model_features(guided->model));
    guided->pool = pool_new(visited, guided->model, guided->costs);
    return guided;
}

void guided_free(struct guided *guided)
{
    if (!guided)
        return;
    pool_free(guided->pool);
    compile_cost_free(guided->costs);
    model_free(guided->model);
    focus_clear(&guided->focus);
    history_clear(&guided->history);
    free(guided);
}

void guided_skip_opening(struct guided *guided)
{
    guided->opening = 0;
}

void guided_start(struct guided *guided, const uint32_t *config)
{
    history_note(&guided->history, config, NAN);
}

void guided_tell(struct guided *guided, const uint32_t *config, double time_ms)
{
    history_note(&guided->history, config, time_ms);
}

void guided_charge(struct guided *guided, const uint32_t *config, double seconds, bool finished)
{
    compile_cost_note(guided->costs, config, seconds, finished);
}

static void learn(struct guided *guided)
{
    struct history *history = &guided->history;
    if (focus_review(&guided->focus, history) || history->reordered) {
        model_weigh(guided->model, guided->focus.weights, MODEL_NOISE);
        memset(guided->leader_keys, 0, sizeof guided->leader_keys);
    }
    history->reordered = false;
    bool with_failures = guided->focus.with_failures;
    if (model_count(guided->model) == 0)
        guided->entries_seen = 0;
    for (; guided->entries_seen < history->count; guided->entries_seen++) {
        if (!with_failures && isinf(history->entries[guided->entries_seen].time_ms))
            continue;
        guided->entry_of[model_count(guided->model)] = guided->entries_seen;
        model_append(guided->model, history_config(history, guided->entries_seen));
    }
    float targets[MODEL_CAPACITY], best = history_targets(history, with_failures, targets);
    for (size_t i = 0; i < model_count(guided->model); i++)
        targets[i] = targets[guided->entry_of[i]];
    model_fit(guided->model, targets);
    struct manner manner = guided->focus.is_selective ? SELECTIVE : EVEN;
    bool ambitious =
        guided->visited->started < guided->opening || guided->proposals % manner.modest_one_in;
    float cost_exponent =
        COST_EXPONENT * fmaxf(0, 1 - (float)guided->visited->started / (float)guided->cost_aware);
    if (cost_exponent > 0)
        compile_cost_fit(guided->costs);
    pool_score(guided->pool, best + (ambitious ? AMBITION : 0), manner.widening, cost_exponent);
}

static bool mutate(struct guided *guided, uint32_t *config)
{
    size_t parameter = focus_pick(&guided->focus, &guided->rng);
    return guided->focus.appeal[parameter] > 0 &&
           breed_change(guided->visited->space, &guided->rng, parameter, config);
}

/* Configs that differ in one parameter: all of them, or a random share where there are many. */
static void offer_neighbours(struct guided *guided, const uint32_t *centre)
{
    const struct visited *visited = guided->visited;
    uint32_t config[JOB_MAX_PARAMETERS];
    size_t neighbours = 0;
    for (size_t i = 0; i < visited->parameter_count; i++)
        neighbours += visited->parameters[i].count - 1;
    bool takes_all = neighbours <= MAX_NEIGHBOURS;
    for (size_t i = 0; !takes_all && i < MAX_NEIGHBOURS; i++) {
        memcpy(config, centre, visited->config_bytes);
        if (mutate(guided, config))
            pool_offer(guided->pool, config);
    }
    for (size_t i = 0; takes_all && i < visited->parameter_count; i++) {
        for (uint32_t value = 0; value < visited->parameters[i].count; value++) {
            memcpy(config, centre, visited->config_bytes);
            config[i] = value;
            if (value != centre[i] && space_repair(visited->space, i, config))
                pool_offer(guided->pool, config);
        }
    }
}

static void offer_new_leaders_neighbours(struct guided *guided)
{
    const struct history *history = &guided->history;
    uint64_t keys[LEADERS] = {0};
    for (size_t rank = 0; rank < LEADERS && rank < history->working; rank++) {
        bool known = false;
        keys[rank] = history->entries[history->ranking[rank]].key;
        for (size_t i = 0; i < LEADERS; i++)
            known |= guided->leader_keys[i] == keys[rank];
        if (!known)
            offer_neighbours(guided, history_config(history, history->ranking[rank]));
    }
    memcpy(guided->leader_keys, keys, sizeof keys);
}

static const uint32_t *pick_parent(struct guided *guided)
{
    const struct history *history = &guided->history;
    size_t parents = history->working < PARENTS ? history->working : PARENTS;
    size_t rank = rng_below(&guided->rng, 1 + rng_below(&guided->rng, parents));
    return history_config(history, history->ranking[rank]);
}

/* Of eight children, two are random, two cross parents and the rest are mutants. */
static bool make_child(struct guided *guided, const uint32_t *favourite, uint32_t *config)
{
    struct space *space = guided->visited->space;
    struct rng *rng = &guided->rng;
    uint64_t kind = rng_below(rng, 8);
    if (kind < 2)
        return space_sample(space, rng, config);
    memcpy(config, kind == 7 ? favourite : pick_parent(guided), guided->visited->config_bytes);
    if (kind < 4)
        return breed_cross(space, rng, pick_parent(guided), config);
    bool valid;
    do
        valid = mutate(guided, config);
    while (rng_below(rng, 2));
    return valid;
}

static void offer_children(struct guided *guided, size_t wanted)
{
    /* Mutating the pool's own leader climbs the expected improvement from ask to ask. */
    uint32_t favourite[JOB_MAX_PARAMETERS], config[JOB_MAX_PARAMETERS];
    const uint32_t *leader = pool_leader(guided->pool);
    memcpy(favourite, leader ? leader : pick_parent(guided), guided->visited->config_bytes);
    for (size_t tries = wanted * TRIES_PER_CHILD; tries > 0 && wanted > 0; tries--)
        wanted -= make_child(guided, favourite, config) && pool_offer(guided->pool, config);
}

/*
 * Before anything is known, the most regular of a few random configs: sizes that are powers of two
 * fit warps, vectors and cache lines, so they are the likelier to be fast.
 */
static bool propose_blind(struct guided *guided, uint32_t *config)
{
    const struct visited *visited = guided->visited;
    uint32_t drawn[JOB_MAX_PARAMETERS];
    size_t least = SIZE_MAX;
    for (int i = 0; i < BLIND_DRAWS && least > 0; i++) {
        if (!space_sample(visited->space, &guided->rng, drawn))
            break;
        size_t irregular = features_irregular(model_features(guided->model), drawn);
        if (irregular < least && !visited_is_started(visited, space_key(visited->space, drawn))) {
            least = irregular;
            memcpy(config, drawn, visited->config_bytes);
        }
    }
    return least != SIZE_MAX;
}

bool guided_propose(struct guided *guided, uint32_t *config)
{
    history_rank(&guided->history);
    if (guided->visited->started < FIRST_POPULATION || guided->history.working < 2)
        return guided->visited->started < MAX_BLIND && propose_blind(guided, config);
    learn(guided);
    offer_new_leaders_neighbours(guided);
    offer_children(guided, guided->proposals++ ? BROOD : FIRST_BROOD);
    const uint32_t *leader = pool_leader(guided->pool);
    if (leader)
        memcpy(config, leader, guided->visited->config_bytes);
    return leader != NULL;
}
