#include "common/search/pool.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    BLOCKS = 16,
    PLACES = BLOCKS * BLOCK_LANES,
    /* Newly offered configs collect in one more block, so that they are predicted together. */
    ALL_PLACES = PLACES + BLOCK_LANES,
    HINTS = 8192
};

static const float VACANT = -1;

struct pool {
    const struct visited *visited;
    const struct model *model;
    const struct compile_cost *costs;
    float best, widening, cost_exponent;
    struct block blocks[BLOCKS + 1];
    uint32_t *configs;
    uint64_t keys[ALL_PLACES];
    float scores[ALL_PLACES];
    uint16_t hints[HINTS]; /* a key's last place; a miss only lets in a duplicate */
    size_t newcomers;
};

struct pool *pool_new(const struct visited *visited, const struct model *model,
                      const struct compile_cost *costs)
{
    struct pool *pool = xcalloc(1, sizeof *pool);
    pool->visited = visited;
    pool->model = model;
    pool->costs = costs;
    pool->configs = xcalloc(ALL_PLACES, visited->config_bytes);
    for (size_t i = 0; i < COUNT_OF(pool->blocks); i++)
        block_init(&pool->blocks[i], model);
    for (size_t place = 0; place < ALL_PLACES; place++)
        pool->scores[place] = VACANT;
    return pool;
}

void pool_free(struct pool *pool)
{
    for (size_t i = 0; i < COUNT_OF(pool->blocks); i++)
        block_clear(&pool->blocks[i]);
    free(pool->configs);
    free(pool);
}

static uint32_t *config_at(const struct pool *pool, size_t place)
{
    return pool->configs + place * pool->visited->parameter_count;
}

static float expected_improvement(float gain, float deviation)
{
    float z = gain / deviation;
    if (z <
        -5) /* The two terms cancel in floats; any tiny score that still rises with z will do. */
        return deviation * 1e-7F / -z;
    return gain * 0.5F * erfcf(-z * (float)M_SQRT1_2) + deviation * 0.39894228F * expf(-z * z / 2);
}

static void score_block(struct pool *pool, size_t block)
{
    float means[BLOCK_LANES], variances[BLOCK_LANES], *scores = pool->scores + block * BLOCK_LANES;
    model_predict(pool->model, &pool->blocks[block], means, variances);
    for (size_t lane = 0; lane < BLOCK_LANES; lane++) {
        if (scores[lane] == VACANT)
            continue;
        scores[lane] =
            expected_improvement(means[lane] - pool->best, pool->widening * sqrtf(variances[lane]));
        const uint32_t *config = config_at(pool, block * BLOCK_LANES + lane);
        if (pool->cost_exponent > 0)
            scores[lane] /= powf(compile_cost_of(pool->costs, config), pool->cost_exponent);
    }
}

void pool_score(struct pool *pool, float best, float widening, float cost_exponent)
{
    pool->widening = widening;
    pool->best = best;
    pool->cost_exponent = cost_exponent;
    for (size_t block = 0; block < BLOCKS; block++)
        score_block(pool, block);
}

static void put(struct pool *pool, size_t place, const uint32_t *config, uint64_t key, float score)
{
    memcpy(config_at(pool, place), config, pool->visited->config_bytes);
    pool->keys[place] = key;
    pool->scores[place] = score;
    pool->hints[key % HINTS] = place;
}

static size_t weakest_place(const struct pool *pool)
{
    size_t weakest = 0;
    float lowest = INFINITY;
    for (size_t place = 0; place < PLACES; place++) {
        if (pool->scores[place] < lowest) {
            lowest = pool->scores[place];
            weakest = place;
        }
    }
    return weakest;
}

static void admit_newcomers(struct pool *pool)
{
    if (pool->newcomers == 0)
        return;
    score_block(pool, BLOCKS);
    size_t weakest = weakest_place(pool);
    for (size_t lane = 0; lane < pool->newcomers; lane++) {
        size_t place = PLACES + lane;
        if (pool->scores[place] > pool->scores[weakest]) {
            put(pool, weakest, config_at(pool, place), pool->keys[place], pool->scores[place]);
            block_copy_lane(&pool->blocks[weakest / BLOCK_LANES], weakest % BLOCK_LANES,
                            &pool->blocks[BLOCKS], lane, pool->model);
            weakest = weakest_place(pool);
        }
        pool->scores[place] = VACANT;
    }
    pool->newcomers = 0;
}

bool pool_offer(struct pool *pool, const uint32_t *config)
{
    uint64_t key = space_key(pool->visited->space, config);
    size_t hint = pool->hints[key % HINTS];
    if ((pool->keys[hint] == key && pool->scores[hint] != VACANT) ||
        visited_is_started(pool->visited, key))
        return false;
    block_set(&pool->blocks[BLOCKS], pool->model, pool->newcomers, config);
    put(pool, PLACES + pool->newcomers, config, key, 0);
    if (++pool->newcomers == BLOCK_LANES)
        admit_newcomers(pool);
    return true;
}

const uint32_t *pool_leader(struct pool *pool)
{
    admit_newcomers(pool);
    for (;;) {
        size_t leader = 0;
        for (size_t place = 1; place < PLACES; place++)
            if (pool->scores[place] > pool->scores[leader])
                leader = place;
        if (pool->scores[leader] == VACANT)
            return NULL;
        if (!visited_is_started(pool->visited, pool->keys[leader]))
            return config_at(pool, leader);
        pool->scores[leader] = VACANT;
    }
}
