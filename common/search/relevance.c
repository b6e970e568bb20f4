#include "common/search/relevance.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"

/* The priors are normal, on logarithms. That of a dimension is wide, so a few can stand out. */
static const float DIMENSION_MEAN = -1, DIMENSION_DEVIATION = 2.5F;
static const float USUAL_NOISE = 0.05F, LEAST_NOISE = 0.002F;
static const float FIRST_STRIDE = 0.4F, LONGEST_STRIDE = 1, STRIDE_GROWTH = 1.3F;

/*
 * A logarithm that is being fitted. There is one for each feature, one for the noise, and one for
 * each dimension, which adds to those of its features.
 */
struct unknown {
    float value, stride, last_slope;
};

static size_t count_unknowns(const struct relevance *relevance)
{
    const struct features *features = model_features(relevance->model);
    return features->count + 1 + features->dimensions;
}

void relevance_init(struct relevance *relevance, const struct parameter *parameters, size_t count)
{
    *relevance = (struct relevance){.model = model_new(parameters, count)};
    size_t width = model_features(relevance->model)->count;
    relevance->unknowns = xcalloc(count_unknowns(relevance), sizeof *relevance->unknowns);
    relevance->weights = xcalloc(width, sizeof *relevance->weights);
    for (size_t f = 0; f < width; f++)
        relevance->weights[f] = 1;
}

void relevance_clear(struct relevance *relevance)
{
    model_free(relevance->model);
    free(relevance->unknowns);
    free(relevance->weights);
}

/* Only the slope's sign counts: strides grow while it holds, and shrink when it turns (Rprop). */
static void climb(struct unknown *unknown, float slope)
{
    float turn = slope * unknown->last_slope;
    if (turn > 0)
        unknown->stride = fminf(unknown->stride * STRIDE_GROWTH, LONGEST_STRIDE);
    else if (turn < 0)
        unknown->stride /= 2;
    unknown->value += copysignf(unknown->stride, slope);
    unknown->last_slope = turn < 0 ? 0 : slope;
}

static void step(struct relevance *relevance, const float *targets)
{
    const struct features *features = model_features(relevance->model);
    size_t width = features->count;
    struct unknown *own = relevance->unknowns, *noise = own + width, *shared = noise + 1;
    float *slopes = xcalloc(count_unknowns(relevance), sizeof *slopes);
    float *shared_slopes = slopes + width + 1;
    relevance->skill = model_gradient(relevance->model, targets, slopes);
    for (size_t f = 0; f < width; f++)
        shared_slopes[features->items[f].dimension] += slopes[f];
    for (size_t i = 0; i <= width; i++)
        climb(&own[i], slopes[i] - own[i].value);
    for (size_t d = 0; d < features->dimensions; d++)
        climb(&shared[d], shared_slopes[d] - (shared[d].value - DIMENSION_MEAN) /
                                                 (DIMENSION_DEVIATION * DIMENSION_DEVIATION));
    noise->value = fmaxf(noise->value, logf(LEAST_NOISE / USUAL_NOISE));
    for (size_t f = 0; f < width; f++)
        relevance->weights[f] = expf(own[f].value + shared[features->items[f].dimension].value);
    free(slopes);
}

void relevance_fit(struct relevance *relevance, const uint32_t *const *configs,
                   const float *targets, size_t count, int steps)
{
    const struct unknown *noise = &relevance->unknowns[model_features(relevance->model)->count];
    bool varies = false;
    for (size_t i = 1; i < count; i++)
        varies |= targets[i] != targets[0];
    for (size_t i = 0; i < count_unknowns(relevance); i++)
        relevance->unknowns[i] = (struct unknown){relevance->unknowns[i].value, FIRST_STRIDE, 0};
    relevance->skill = 0;
    for (int done = 0; done < steps; done++) {
        model_weigh(relevance->model, relevance->weights, USUAL_NOISE * expf(noise->value));
        for (size_t i = 0; i < count; i++)
            model_append(relevance->model, configs[i]);
        if (!varies)
            return;
        step(relevance, targets);
    }
}
