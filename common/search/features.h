/* Configs as points, so that alike configs lie close together whatever their values' types. */
#ifndef ISOTUNE_FEATURES_H
#define ISOTUNE_FEATURES_H

#include "common/job/job.h"

/* Two coordinates add `slope` times their squared difference, and `step` if they differ at all. */
struct feature {
    size_t parameter;
    float *coordinates; /* one for each of its values */
    float slope, step;
};

struct features {
    struct feature *items;
    size_t count;
    size_t dimensions; /* the parameters, or items of lists, that vary */
};

void features_init(struct features *features, const struct parameter *parameters, size_t count);
void features_clear(struct features *features);
/* Squared. */
float features_distance(const struct features *features, const uint32_t *a, const uint32_t *b);

static inline float feature_separation(float slope, float step, float a, float b)
{
    return slope * (a - b) * (a - b) + (a != b ? step : 0);
}

#endif
