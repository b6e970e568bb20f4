#include "common/search/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

/* The share of the variance that is put down to noise and to roughness below the model's scale. */
static const float NOISE = 0.02F;

struct model {
    struct features features;
    size_t count;
    uint64_t epoch;
    float *points; /* a row of coordinates for each config */
    float factor[MODEL_CAPACITY][MODEL_CAPACITY];
    float whitened[MODEL_CAPACITY]; /* the targets, solved against the factor */
};

struct model *model_new(const struct parameter *parameters, size_t count)
{
    struct model *model = xcalloc(1, sizeof *model);
    features_init(&model->features, parameters, count);
    model->points = xcalloc(MODEL_CAPACITY * model->features.count, sizeof *model->points);
    return model;
}

void model_free(struct model *model)
{
    features_clear(&model->features);
    free(model->points);
    free(model);
}

const struct features *model_features(const struct model *model)
{
    return &model->features;
}

size_t model_count(const struct model *model)
{
    return model->count;
}

void model_reset(struct model *model)
{
    model->count = 0;
    model->epoch++;
}

void model_rescale(struct model *model, float factor)
{
    for (size_t f = 0; f < model->features.count; f++) {
        model->features.items[f].slope *= factor;
        model->features.items[f].step *= factor;
    }
    model_reset(model);
}

/* With exp(-x) as 1 / exp(x / 16)^16 by a short series, which vectorises where expf does not. */
static inline float matern(float squared_distance)
{
    float x = sqrtf(3 * squared_distance), y = x / 16;
    float decay = 1 / (1 + y * (1 + y * (1 / 2.0F + y * (1 / 6.0F + y * (1 / 24.0F)))));
    decay *= decay;
    decay *= decay;
    decay *= decay;
    return (1 + x) * decay * decay;
}

static float dot(const float *a, const float *b, size_t count)
{
    float sums[8] = {0}, sum = 0;
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (size_t lane = 0; lane < 8; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sum += a[i] * b[i];
    for (size_t lane = 0; lane < 8; lane++)
        sum += sums[lane];
    return sum;
}

/* Forward substitution in place, for a vector that is zero before `first`. */
static void solve(const struct model *model, size_t first, float *vector)
{
    for (size_t i = first; i < model->count; i++)
        vector[i] = (vector[i] - dot(model->factor[i] + first, vector + first, i - first)) /
                    model->factor[i][i];
}

void model_append(struct model *model, const uint32_t *config)
{
    const struct feature *features = model->features.items;
    size_t width = model->features.count;
    float *point = model->points + model->count * width, *row = model->factor[model->count];
    for (size_t f = 0; f < width; f++)
        point[f] = features[f].coordinates[config[features[f].parameter]];
    for (size_t i = 0; i < model->count; i++) {
        float distance = 0;
        for (size_t f = 0; f < width; f++)
            distance += feature_separation(features[f].slope, features[f].step, point[f],
                                           model->points[i * width + f]);
        row[i] = matern(distance);
    }
    solve(model, 0, row);
    row[model->count] = sqrtf(NOISE + fmaxf(0, 1 - dot(row, row, model->count)));
    model->count++;
}

static void remove_direction(float *vector, const float *unit, size_t first, size_t count)
{
    float along = dot(vector + first, unit + first, count - first);
    for (size_t i = first; i < count; i++)
        vector[i] -= along * unit[i];
}

/*
 * An unknown target leaves the means alone if it is what the known ones predict, which is the value
 * that makes the whitened targets shortest. So the direction of each is projected out.
 */
void model_fit(struct model *model, const float *targets)
{
    size_t count = model->count, unknown = 0;
    for (size_t i = 0; i < count; i++) {
        unknown += isnan(targets[i]) != 0;
        model->whitened[i] = isnan(targets[i]) ? 0 : targets[i];
    }
    solve(model, 0, model->whitened);
    float *directions = xcalloc(unknown * count, sizeof *directions), *direction = directions;
    for (size_t first = count; first-- > 0;) {
        if (!isnan(targets[first]))
            continue;
        direction[first] = 1;
        solve(model, first, direction);
        for (const float *earlier = directions; earlier < direction; earlier += count)
            remove_direction(direction, earlier, first, count);
        float length = sqrtf(dot(direction + first, direction + first, count - first));
        for (size_t i = first; i < count; i++)
            direction[i] /= length;
        remove_direction(model->whitened, direction, first, count);
        direction += count;
    }
    free(directions);
}

void block_init(struct block *block, const struct model *model)
{
    block->coordinates = xcalloc(model->features.count, sizeof *block->coordinates);
    block->rows = 0;
}

void block_clear(struct block *block)
{
    free(block->coordinates);
}

void block_set(struct block *block, const struct model *model, size_t lane, const uint32_t *config)
{
    const struct feature *features = model->features.items;
    for (size_t f = 0; f < model->features.count; f++)
        block->coordinates[f][lane] = features[f].coordinates[config[features[f].parameter]];
    block->rows = 0;
}

void block_copy_lane(struct block *to, size_t to_lane, const struct block *from, size_t from_lane,
                     const struct model *model)
{
    for (size_t f = 0; f < model->features.count; f++)
        to->coordinates[f][to_lane] = from->coordinates[f][from_lane];
    for (size_t row = 0; row < model->count; row++)
        to->solved[row][to_lane] = from->solved[row][from_lane];
    to->explained[to_lane] = from->explained[from_lane];
}

/* Adds `scale` times the weighted sum of the first `rows` solved rows. Unrolled into registers. */
static void add_rows(const struct block *block, const float *weights, size_t rows, float scale,
                     float *restrict out)
{
    float sums[BLOCK_LANES] = {0};
    for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 8
        for (size_t lane = 0; lane < BLOCK_LANES; lane++)
            sums[lane] += weights[row] * block->solved[row][lane];
    }
    for (size_t lane = 0; lane < BLOCK_LANES; lane++)
        out[lane] += scale * sums[lane];
}

static void add_row(const struct model *model, struct block *block)
{
    size_t row = block->rows++, width = model->features.count;
    float lanes[BLOCK_LANES] = {0};
    for (size_t f = 0; f < width; f++) {
        float slope = model->features.items[f].slope, step = model->features.items[f].step;
        float point = model->points[row * width + f];
        for (size_t lane = 0; lane < BLOCK_LANES; lane++)
            lanes[lane] += feature_separation(slope, step, point, block->coordinates[f][lane]);
    }
    for (size_t lane = 0; lane < BLOCK_LANES; lane++)
        lanes[lane] = matern(lanes[lane]);
    add_rows(block, model->factor[row], row, -1, lanes);
    float inverse = 1 / model->factor[row][row];
    for (size_t lane = 0; lane < BLOCK_LANES; lane++) {
        lanes[lane] *= inverse;
        block->explained[lane] += lanes[lane] * lanes[lane];
    }
    memcpy(block->solved[row], lanes, sizeof lanes);
}

void model_predict(const struct model *model, struct block *block, float *means, float *variances)
{
    if (block->epoch != model->epoch)
        block->rows = 0;
    block->epoch = model->epoch;
    if (block->rows == 0)
        memset(block->explained, 0, sizeof block->explained);
    while (block->rows < model->count)
        add_row(model, block);
    memset(means, 0, BLOCK_LANES * sizeof *means);
    add_rows(block, model->whitened, model->count, 1, means);
    for (size_t lane = 0; lane < BLOCK_LANES; lane++)
        variances[lane] = block->explained[lane] < 1 - 1e-6F ? 1 - block->explained[lane] : 1e-6F;
}
