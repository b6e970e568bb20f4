/*
 * Differential evolution (rand/1/bin over positions in the value lists), in steady state: a trial
 * replaces its parent when its result arrives, so nothing waits for a generation to end.
 */
#ifndef ISOTUNE_EVOLUTION_H
#define ISOTUNE_EVOLUTION_H

#include "common/search/visited.h"

struct evolution;

/* Borrows `visited`. */
struct evolution *evolution_new(struct visited *visited, const struct search_settings *settings);
void evolution_free(struct evolution *evolution);
/* A valid config not yet started; false when it wants a random one. */
bool evolution_propose(struct evolution *evolution, uint32_t *config);
void evolution_tell(struct evolution *evolution, const uint32_t *config, double time_ms);

#endif
