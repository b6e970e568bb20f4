/*
 * Learns how much each feature matters: the weights under which the results are most likely, given
 * that in a wide space most parameters do little. Each fit goes on from the last.
 */
#ifndef ISOTUNE_RELEVANCE_H
#define ISOTUNE_RELEVANCE_H

#include "common/search/model.h"

struct relevance {
    struct model *model; /* holds the configs of the last fit, weighed as before its last step */
    struct unknown *unknowns;
    float *weights; /* for each feature; all 1 before the first fit */
    float skill;    /* as model_gradient returns it */
};

void relevance_init(struct relevance *relevance, const struct parameter *parameters, size_t count);
void relevance_clear(struct relevance *relevance);
/* Up to MODEL_CAPACITY configs. A step takes time by the cube of `count`. */
void relevance_fit(struct relevance *relevance, const uint32_t *const *configs,
                   const float *targets, size_t count, int steps);

#endif
