#include "common/search/features.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/base/rng.h"

enum {
    MAX_LIST_ITEMS = 8 /* later items of a list value are not told apart */
};

/* Shares of the squared distance, before it is divided among the parameters. */
static const float NUMBER_SLOPE = 2.5F, NUMBER_STEP = 0.4F, CHOICE_STEP = 1.2F;
static const float POWER_OF_TWO_STEP = 1.2F;

/* Item `item` of a list; a value that is no list is its own item 0. NULL past the end. */
static const struct value *item_of(const struct value *value, size_t item)
{
    if (value->kind != VALUE_LIST)
        return item == 0 ? value : NULL;
    return item < value->count ? &value->items[item] : NULL;
}

static bool number_of(const struct value *value, double *number)
{
    return value && value_as_double(value, number) && isfinite(*number);
}

/* A label for a value with no order, small enough for a float to hold exactly. */
static float label_of(const struct value *value)
{
    struct buf text = {0};
    uint64_t hash = 0;
    if (value)
        value_write(&text, value);
    for (size_t i = 0; i < text.len; i++)
        hash = rng_mix(hash + (unsigned char)text.data[i]);
    buf_clear(&text);
    return (float)(hash >> 40);
}

/* Sizes matter by their ratios. With zero or negative values the scale is linear near zero. */
static double scaled(double number, double lowest, double unit)
{
    return lowest > 0 ? log(number) : copysign(log(fabs(number) + unit) - log(unit), number);
}

static struct feature feature_of(const struct parameter *parameter, size_t item)
{
    struct feature feature = {.coordinates = xcalloc(parameter->count, sizeof(float))};
    double lowest = INFINITY, highest = -INFINITY, unit = INFINITY, number;
    for (size_t i = 0; i < parameter->count; i++) {
        if (!number_of(item_of(&parameter->values[i], item), &number))
            continue;
        lowest = fmin(lowest, number);
        highest = fmax(highest, number);
        unit = number == 0 ? unit : fmin(unit, fabs(number));
    }
    double start = scaled(lowest, lowest, unit), span = scaled(highest, lowest, unit) - start;
    bool ordered = false, numeric = lowest < highest && isfinite(span) && span > 1e-9;
    for (size_t i = 0; i < parameter->count; i++) {
        const struct value *value = item_of(&parameter->values[i], item);
        if (numeric && number_of(value, &number)) {
            feature.coordinates[i] = (float)((scaled(number, lowest, unit) - start) / span);
            ordered |= number > lowest && number < highest;
        } else {
            /* Among numbers, a word or null lies a little below them all. */
            feature.coordinates[i] =
                numeric ? -0.25F - label_of(value) * 0x1p-26F : label_of(value);
        }
    }
    feature.slope = ordered ? NUMBER_SLOPE : 0;
    feature.step = ordered ? NUMBER_STEP : CHOICE_STEP;
    return feature;
}

static bool varies(const float *coordinates, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (coordinates[i] != coordinates[0])
            return true;
    return false;
}

static size_t item_count(const struct parameter *parameter)
{
    size_t count = 1;
    for (size_t i = 0; i < parameter->count; i++)
        if (parameter->values[i].kind == VALUE_LIST && parameter->values[i].count > count)
            count = parameter->values[i].count;
    return count < MAX_LIST_ITEMS ? count : MAX_LIST_ITEMS;
}

/* Hardware comes in powers of two, so 64 often behaves more like 128 than like 48. */
static struct feature power_of_two_feature(const struct parameter *parameter, size_t item)
{
    struct feature feature = {.coordinates = xcalloc(parameter->count, sizeof(float)),
                              .step = POWER_OF_TWO_STEP,
                              .marks_irregular = true};
    for (size_t i = 0; i < parameter->count; i++) {
        const struct value *value = item_of(&parameter->values[i], item);
        feature.coordinates[i] = value && value->kind == VALUE_INT && value->integer > 0 &&
                                 (value->integer & (value->integer - 1)) != 0;
    }
    return feature;
}

/* Takes the feature. False if it tells no values apart. */
static bool add(struct features *features, struct feature feature, size_t parameter, size_t values)
{
    if (!varies(feature.coordinates, values)) {
        free(feature.coordinates);
        return false;
    }
    feature.parameter = parameter;
    feature.dimension = features->dimensions;
    feature.weight = 1;
    features->items[features->count++] = feature;
    return true;
}

void features_init(struct features *features, const struct parameter *parameters, size_t count)
{
    *features =
        (struct features){.items = xcalloc(2 * count * MAX_LIST_ITEMS, sizeof(struct feature))};
    for (size_t i = 0; i < count; i++) {
        const struct parameter *parameter = &parameters[i];
        for (size_t item = 0, items = item_count(parameter); item < items; item++) {
            struct feature feature = feature_of(parameter, item);
            if (!add(features, feature, i, parameter->count))
                continue;
            if (feature.slope > 0)
                add(features, power_of_two_feature(parameter, item), i, parameter->count);
            features->dimensions++;
        }
    }
    for (size_t i = 0; i < features->count; i++) {
        features->items[i].slope /= (float)features->dimensions;
        features->items[i].step /= (float)features->dimensions;
    }
}

void features_clear(struct features *features)
{
    for (size_t i = 0; i < features->count; i++)
        free(features->items[i].coordinates);
    free(features->items);
}

size_t features_irregular(const struct features *features, const uint32_t *config)
{
    size_t count = 0;
    for (const struct feature *f = features->items; f < features->items + features->count; f++)
        count += f->marks_irregular && f->coordinates[config[f->parameter]] != 0;
    return count;
}
