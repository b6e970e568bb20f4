/*
 * Predicts a config's compile time, as a trend over the features that is fitted to the compiles so
 * far. Compiles that are still running count too: they are the slow ones, and would report last.
 */
#ifndef ISOTUNE_COMPILE_COST_H
#define ISOTUNE_COMPILE_COST_H

#include "common/search/features.h"
#include "common/search/visited.h"

struct compile_cost;

/* Borrows both. */
struct compile_cost *compile_cost_new(const struct visited *visited,
                                      const struct features *features);
void compile_cost_free(struct compile_cost *costs);
/* A later note on a config replaces an earlier one. */
void compile_cost_note(struct compile_cost *costs, const uint32_t *config, double seconds,
                       bool finished);
void compile_cost_fit(struct compile_cost *costs);
/* After compile_cost_fit. At least 1, and exactly 1 for all while no compile has been slow. */
float compile_cost_of(const struct compile_cost *costs, const uint32_t *config);

#endif
