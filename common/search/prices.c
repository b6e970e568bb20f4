#include "common/search/prices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    BILLS = 96,
    SWEEPS = 24
};

/* Below this, the GPU's share of a candidate sets the rate, and a quicker compile gains nothing. */
static const double FREE_SECONDS = 1;
/* A compile that has outlasted its estimate is taken to need this many times what it has had. */
static const double OVERRUN = 1.5;
static const float SHRINKAGE = 0.1F;
/* Sizes tend to change a compile more than switches do. */
static const float SWITCH_WEIGHT = 0.4F;

struct bill {
    uint64_t key;
    float log_seconds;
    bool finished;
};

struct prices {
    const struct ledger *ledger;
    const struct features *features;
    struct bill bills[BILLS]; /* the newest, as a ring */
    uint32_t *configs;
    size_t count, next;
    bool any_slow, changed;
    float level, *slopes;
};

struct prices *prices_new(const struct ledger *ledger, const struct features *features)
{
    struct prices *prices = xcalloc(1, sizeof *prices);
    prices->ledger = ledger;
    prices->features = features;
    prices->configs = xcalloc(BILLS, ledger->config_bytes);
    prices->slopes = xcalloc(features->count + 1, sizeof *prices->slopes);
    return prices;
}

void prices_free(struct prices *prices)
{
    free(prices->configs);
    free(prices->slopes);
    free(prices);
}

static uint32_t *config_at(const struct prices *prices, size_t place)
{
    return prices->configs + place * prices->ledger->parameter_count;
}

void prices_note(struct prices *prices, const uint32_t *config, double seconds, bool finished)
{
    uint64_t key = space_key(prices->ledger->space, config);
    size_t place = 0;
    while (place < prices->count && prices->bills[place].key != key)
        place++;
    if (place == prices->count) {
        place = prices->next;
        prices->next = (place + 1) % BILLS;
        prices->count += prices->count < BILLS;
        memcpy(config_at(prices, place), config, prices->ledger->config_bytes);
    }
    prices->bills[place] =
        (struct bill){key, (float)log(fmax(seconds / FREE_SECONDS, 0.1)), finished};
    prices->any_slow |= finished && seconds > FREE_SECONDS;
    prices->changed = true;
}

/* Around zero. Words have no order, and so no trend. */
static float position(const struct feature *feature, const uint32_t *config)
{
    float coordinate = feature->coordinates[config[feature->parameter]];
    if (coordinate < 0 || coordinate > 1)
        return 0;
    return (coordinate - 0.5F) * (feature->slope > 0 ? 1 : SWITCH_WEIGHT);
}

static float estimate(const struct prices *prices, const uint32_t *config)
{
    float sum = prices->level;
    for (size_t f = 0; f < prices->features->count; f++)
        sum += prices->slopes[f] * position(&prices->features->items[f], config);
    return sum;
}

/* One step of ridge regression for each coefficient in turn. */
static void sweep(struct prices *prices)
{
    float errors[BILLS], sum = 0, known = 0;
    bool counts[BILLS];
    for (size_t i = 0; i < prices->count; i++) {
        const struct bill *bill = &prices->bills[i];
        errors[i] = bill->log_seconds + (bill->finished ? 0 : (float)log(OVERRUN)) -
                    estimate(prices, config_at(prices, i));
        counts[i] = bill->finished || errors[i] > 0;
        sum += counts[i] ? errors[i] : 0;
        known += counts[i];
    }
    float shift = sum / fmaxf(known, 1);
    prices->level += shift;
    for (size_t i = 0; i < prices->count; i++)
        errors[i] -= shift;
    for (size_t f = 0; f < prices->features->count; f++) {
        float positions[BILLS], along = -SHRINKAGE * prices->slopes[f], squares = SHRINKAGE;
        for (size_t i = 0; i < prices->count; i++) {
            positions[i] =
                counts[i] ? position(&prices->features->items[f], config_at(prices, i)) : 0;
            along += positions[i] * errors[i];
            squares += positions[i] * positions[i];
        }
        float step = along / squares;
        prices->slopes[f] += step;
        for (size_t i = 0; i < prices->count; i++)
            errors[i] -= step * positions[i];
    }
}

void prices_fit(struct prices *prices)
{
    for (int i = 0; i < SWEEPS && prices->any_slow && prices->changed; i++)
        sweep(prices);
    prices->changed = false;
}

float prices_of(const struct prices *prices, const uint32_t *config)
{
    return prices->any_slow ? expf(fminf(fmaxf(estimate(prices, config), 0), 10)) : 1;
}
