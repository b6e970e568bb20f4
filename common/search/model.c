#include "common/search/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

struct model {
    struct features features;
    size_t count;
    uint64_t epoch;
    float noise;
    float (*points)[BLOCK_LANES]; /* the configs, laid out as the coordinates of blocks */
    float factor[MODEL_CAPACITY][MODEL_CAPACITY];
    float whitened[MODEL_CAPACITY]; /* the targets, solved against the factor */
};

struct model *model_new(const struct parameter *parameters, size_t count)
{
    struct model *model = xcalloc(1, sizeof *model);
    features_init(&model->features, parameters, count);
    model->noise = MODEL_NOISE;
    model->points =
        xcalloc(MODEL_CAPACITY / BLOCK_LANES * model->features.count, sizeof *model->points);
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

void model_weigh(struct model *model, const float *weights, float noise)
{
    for (size_t f = 0; f < model->features.count; f++)
        model->features.items[f].weight = weights[f];
    model->noise = noise;
    model_reset(model);
}

/* With exp(-x) as 1 / exp(x / 16)^16 by a short series, which vectorises where expf does not. */
static inline float decay(float x)
{
    float y = x / 16, root = 1 / (1 + y * (1 + y * (1 / 2.0F + y * (1 / 6.0F + y * (1 / 24.0F)))));
    root *= root;
    root *= root;
    root *= root;
    return root * root;
}

static inline float matern(float squared_distance)
{
    float x = sqrtf(3 * squared_distance);
    return (1 + x) * decay(x);
}

static inline float matern_derivative(float squared_distance)
{
    return -1.5F * decay(sqrtf(3 * squared_distance));
}

/* The place in `points` of the first feature of the block that holds a config. */
static size_t block_of(const struct model *model, size_t row)
{
    return row / BLOCK_LANES * model->features.count;
}

/* The squared distances from one of the model's configs to those of a block. */
static void measure(const struct model *model, size_t row, float (*coordinates)[BLOCK_LANES],
                    float *restrict distances)
{
    float sums[BLOCK_LANES] = {0};
    for (size_t f = 0; f < model->features.count; f++) {
        const struct feature *feature = &model->features.items[f];
        float slope = feature->weight * feature->slope, step = feature->weight * feature->step;
        float point = model->points[block_of(model, row) + f][row % BLOCK_LANES];
        for (size_t lane = 0; lane < BLOCK_LANES; lane++)
            sums[lane] += feature_separation(slope, step, point, coordinates[f][lane]);
    }
    memcpy(distances, sums, sizeof sums);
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
    size_t count = model->count;
    float *row = model->factor[count];
    for (size_t f = 0; f < model->features.count; f++)
        model->points[block_of(model, count) + f][count % BLOCK_LANES] =
            features[f].coordinates[config[features[f].parameter]];
    for (size_t first = 0; first < count; first += BLOCK_LANES) {
        measure(model, count, model->points + block_of(model, first), row + first);
        for (size_t lane = 0; lane < BLOCK_LANES; lane++)
            row[first + lane] = matern(row[first + lane]);
    }
    solve(model, 0, row);
    row[count] = sqrtf(model->noise + fmaxf(0, 1 - dot(row, row, count)));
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

/* The inverse of the covariances, row after row. The caller frees it. */
static float *invert(const struct model *model)
{
    size_t count = model->count;
    float *columns = xcalloc(count * count, sizeof *columns);
    float *inverse = xcalloc(count * count, sizeof *inverse);
    for (size_t i = 0; i < count; i++) {
        float *column = columns + i * count;
        column[i] = 1;
        solve(model, i, column);
        for (size_t j = 0; j <= i; j++)
            inverse[i * count + j] = inverse[j * count + i] =
                dot(column + i, columns + j * count + i, count - i);
    }
    free(columns);
    return inverse;
}

/* Adds the pairs of `row` with a block's configs; `pulls` is the gradient by their covariances. */
static void add_pairs(const struct model *model, size_t row, float (*coordinates)[BLOCK_LANES],
                      const float *pulls, float (*restrict sums)[BLOCK_LANES])
{
    float lanes[BLOCK_LANES];
    measure(model, row, coordinates, lanes);
    for (size_t lane = 0; lane < BLOCK_LANES; lane++)
        lanes[lane] = pulls[lane] * matern_derivative(lanes[lane]);
    for (size_t f = 0; f < model->features.count; f++) {
        float slope = model->features.items[f].slope, step = model->features.items[f].step;
        float point = model->points[block_of(model, row) + f][row % BLOCK_LANES];
        for (size_t lane = 0; lane < BLOCK_LANES; lane++)
            sums[f][lane] +=
                lanes[lane] * feature_separation(slope, step, point, coordinates[f][lane]);
    }
}

/* The targets less their most likely level. */
static void centre(const float *inverse, const float *targets, size_t count, float *centred)
{
    double sum = 0, total = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            sum += (double)inverse[i * count + j] * targets[i];
            total += inverse[i * count + j];
        }
    }
    for (size_t i = 0; i < count; i++)
        centred[i] = targets[i] - (float)(sum / total);
}

/* The level and the variance are taken at their most likely values, so targets need no scaling. */
float model_gradient(const struct model *model, const float *targets, float *gradient)
{
    size_t count = model->count, width = model->features.count;
    float *inverse = invert(model), centred[MODEL_CAPACITY], solved[MODEL_CAPACITY], mean = 0;
    centre(inverse, targets, count, centred);
    for (size_t i = 0; i < count; i++) {
        solved[i] = dot(inverse + i * count, centred, count);
        mean += targets[i] / (float)count;
    }
    float precision = (float)count / dot(solved, centred, count), errors = 0, spread = 0;
    float(*sums)[BLOCK_LANES] = xcalloc(width, sizeof *sums);
    gradient[width] = 0;
    for (size_t i = 0; i < count; i++) {
        float pulls[MODEL_CAPACITY] = {0}, own = inverse[i * count + i];
        for (size_t j = 0; j < i; j++)
            pulls[j] = precision * solved[i] * solved[j] - inverse[i * count + j];
        for (size_t first = 0; first < i; first += BLOCK_LANES)
            add_pairs(model, i, model->points + block_of(model, first), pulls + first, sums);
        gradient[width] += (precision * solved[i] * solved[i] - own) * model->noise / 2;
        errors += (solved[i] / own) * (solved[i] / own);
        spread += (targets[i] - mean) * (targets[i] - mean);
    }
    for (size_t f = 0; f < width; f++) {
        gradient[f] = 0;
        for (size_t lane = 0; lane < BLOCK_LANES; lane++)
            gradient[f] += sums[f][lane] * model->features.items[f].weight;
    }
    free(sums);
    free(inverse);
    return 1 - errors / spread;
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
    size_t row = block->rows++;
    float lanes[BLOCK_LANES];
    measure(model, row, block->coordinates, lanes);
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
