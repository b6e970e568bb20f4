#include "common/search/compile_cost.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_OBSERVATIONS = 96,
    SWEEPS = 24
};

/* Below this, the GPU's share of a candidate sets the rate, and a quicker compile gains nothing. */
static const double FREE_SECONDS = 1;
/* A compile that has outlasted its estimate is taken to need this many times what it has had. */
static const double OVERRUN = 1.5;
static const float SHRINKAGE = 0.1F;
/* Sizes tend to change a compile more than switches do. */
static const float SWITCH_WEIGHT = 0.4F;

struct observation {
    uint64_t key;
    float log_seconds;
    bool finished;
};

struct compile_cost {
    const struct visited *visited;
    const struct features *features;
    struct observation observations[MAX_OBSERVATIONS]; /* the newest, as a ring */
    uint32_t *configs;
    size_t count, next;
    bool any_slow, changed;
    float level, *slopes;
};

struct compile_cost *compile_cost_new(const struct visited *visited,
                                      const struct features *features)
{
    struct compile_cost *costs = xcalloc(1, sizeof *costs);
    costs->visited = visited;
    costs->features = features;
    costs->configs = xcalloc(MAX_OBSERVATIONS, visited->config_bytes);
    costs->slopes = xcalloc(features->count + 1, sizeof *costs->slopes);
    return costs;
}

void compile_cost_free(struct compile_cost *costs)
{
    free(costs->configs);
    free(costs->slopes);
    free(costs);
}

static uint32_t *config_at(const struct compile_cost *costs, size_t place)
{
    return costs->configs + place * costs->visited->parameter_count;
}

void compile_cost_note(struct compile_cost *costs, const uint32_t *config, double seconds,
                       bool finished)
{
    uint64_t key = space_key(costs->visited->space, config);
    size_t place = 0;
    while (place < costs->count && costs->observations[place].key != key)
        place++;
    if (place == costs->count) {
        place = costs->next;
        costs->next = (place + 1) % MAX_OBSERVATIONS;
        costs->count += costs->count < MAX_OBSERVATIONS;
        memcpy(config_at(costs, place), config, costs->visited->config_bytes);
    }
    costs->observations[place] =
        (struct observation){key, (float)log(fmax(seconds / FREE_SECONDS, 0.1)), finished};
    costs->any_slow |= finished && seconds > FREE_SECONDS;
    costs->changed = true;
}

/* The config's coordinate on a feature, centred on zero. It is zero for a value with no order. */
static float position(const struct feature *feature, const uint32_t *config)
{
    float coordinate = feature->coordinates[config[feature->parameter]];
    if (coordinate < 0 || coordinate > 1)
        return 0;
    return (coordinate - 0.5F) * (feature->slope > 0 ? 1 : SWITCH_WEIGHT);
}

static float estimate(const struct compile_cost *costs, const uint32_t *config)
{
    float sum = costs->level;
    for (size_t f = 0; f < costs->features->count; f++)
        sum += costs->slopes[f] * position(&costs->features->items[f], config);
    return sum;
}

/* One step of ridge regression for each coefficient in turn. */
static void sweep(struct compile_cost *costs)
{
    float errors[MAX_OBSERVATIONS], sum = 0, known = 0;
    bool counts[MAX_OBSERVATIONS];
    for (size_t i = 0; i < costs->count; i++) {
        const struct observation *seen = &costs->observations[i];
        errors[i] = seen->log_seconds + (seen->finished ? 0 : (float)log(OVERRUN)) -
                    estimate(costs, config_at(costs, i));
        counts[i] = seen->finished || errors[i] > 0;
        sum += counts[i] ? errors[i] : 0;
        known += counts[i];
    }
    float shift = sum / fmaxf(known, 1);
    costs->level += shift;
    for (size_t i = 0; i < costs->count; i++)
        errors[i] -= shift;
    for (size_t f = 0; f < costs->features->count; f++) {
        float positions[MAX_OBSERVATIONS], along = -SHRINKAGE * costs->slopes[f],
                                           squares = SHRINKAGE;
        for (size_t i = 0; i < costs->count; i++) {
            positions[i] =
                counts[i] ? position(&costs->features->items[f], config_at(costs, i)) : 0;
            along += positions[i] * errors[i];
            squares += positions[i] * positions[i];
        }
        float step = along / squares;
        costs->slopes[f] += step;
        for (size_t i = 0; i < costs->count; i++)
            errors[i] -= step * positions[i];
    }
}

void compile_cost_fit(struct compile_cost *costs)
{
    for (int i = 0; i < SWEEPS && costs->any_slow && costs->changed; i++)
        sweep(costs);
    costs->changed = false;
}

float compile_cost_of(const struct compile_cost *costs, const uint32_t *config)
{
    return costs->any_slow ? expf(fminf(fmaxf(estimate(costs, config), 0), 10)) : 1;
}
