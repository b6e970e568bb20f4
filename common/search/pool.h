/* The most promising candidates seen so far, with the model's work on each kept between asks. */
#ifndef ISOTUNE_POOL_H
#define ISOTUNE_POOL_H

#include "common/search/compile_cost.h"
#include "common/search/model.h"
#include "common/search/visited.h"

struct pool;

/* Borrows all three. */
struct pool *pool_new(const struct visited *visited, const struct model *model,
                      const struct compile_cost *costs);
void pool_free(struct pool *pool);
/*
 * Scores all by their expected improvement over `best`, with the model's deviation multiplied by
 * `widening`, and divided by their compile cost to the power of `cost_exponent`. Call it after each
 * fit, before the rest.
 */
void pool_score(struct pool *pool, float best, float widening, float cost_exponent);
/* A valid config takes the place of the weakest if it scores higher. False if it is not new. */
bool pool_offer(struct pool *pool, const uint32_t *config);
/* The candidate with the highest score, or NULL. Borrowed until the next call. */
const uint32_t *pool_leader(struct pool *pool);

#endif
