/*
 * A Gaussian process (Matern 3/2) over a bounded number of configs. Configs are only appended, so
 * the Cholesky factor and each block of candidates grow by one row a config.
 */
#ifndef ISOTUNE_MODEL_H
#define ISOTUNE_MODEL_H

#include "common/search/features.h"

enum {
    MODEL_CAPACITY = 320,
    BLOCK_LANES = 32
};

/* The share of the variance that is put down to noise and to roughness below the model's scale. */
static const float MODEL_NOISE = 0.02F;

struct model;

/* Candidates side by side, so that loops over them vectorise. */
struct block {
    float (*coordinates)[BLOCK_LANES];         /* for each feature */
    float solved[MODEL_CAPACITY][BLOCK_LANES]; /* the covariances, solved against the factor */
    float explained[BLOCK_LANES];              /* the sum of their squares */
    size_t rows;                               /* how much of `solved` is up to date */
    uint64_t epoch;
};

struct model *model_new(const struct parameter *parameters, size_t count);
void model_free(struct model *model);
const struct features *model_features(const struct model *model);
size_t model_count(const struct model *model);
/* Forgets all configs. Blocks stay usable. */
void model_reset(struct model *model);
/* As model_reset. Sets each feature's weight, and the noise as a share of the variance. */
void model_weigh(struct model *model, const float *weights, float noise);
/* The model holds fewer than MODEL_CAPACITY. */
void model_append(struct model *model, const uint32_t *config);
/* One target a config. NAN marks one in flight, which lowers the variance but moves no mean. */
void model_fit(struct model *model, const float *targets);
/*
 * How the log likelihood of one target a config grows with the logarithm of each feature's weight,
 * and then of the noise. Returns the share of the targets' variance that is predicted when each is
 * left out in turn. The targets are known, and not all equal.
 */
float model_gradient(const struct model *model, const float *targets, float *gradient);

void block_init(struct block *block, const struct model *model);
void block_clear(struct block *block);
void block_set(struct block *block, const struct model *model, size_t lane, const uint32_t *config);
/* Both blocks have been predicted since the model last changed. */
void block_copy_lane(struct block *to, size_t to_lane, const struct block *from, size_t from_lane,
                     const struct model *model);
void model_predict(const struct model *model, struct block *block, float *means, float *variances);

#endif
