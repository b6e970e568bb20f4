/* Configs as points, so that alike configs lie close together whatever their values' types. */
#ifndef ISOTUNE_FEATURES_H
#define ISOTUNE_FEATURES_H

#include "common/job/job.h"

/*
 * Two coordinates add `slope` times their squared difference, and `step` if they differ at all,
 * both multiplied by `weight`.
 */
struct feature {
    size_t parameter, dimension;
    float *coordinates; /* one for each of its values */
    float slope, step, weight;
    bool marks_irregular; /* it is 1 for a size that is no power of two, and otherwise 0 */
};

struct features {
    struct feature *items;
    size_t count;
    size_t dimensions; /* the parameters, or items of lists, that vary */
};

void features_init(struct features *features, const struct parameter *parameters, size_t count);
void features_clear(struct features *features);
/* How many of its sizes are not powers of two, where they could be. */
size_t features_irregular(const struct features *features, const uint32_t *config);

static inline float feature_separation(float slope, float step, float a, float b)
{
    return slope * (a - b) * (a - b) + (a != b ? step : 0);
}

#endif
