/*
 * The `auto` strategy. The best configs so far breed a pool of candidates, and a model of the
 * results picks the one with the highest expected improvement. An ask costs a bounded amount.
 */
#ifndef ISOTUNE_GUIDED_H
#define ISOTUNE_GUIDED_H

#include "common/search/visited.h"

struct guided;

/* Borrows `visited`. */
struct guided *guided_new(struct visited *visited, uint64_t seed, uint64_t budget);
void guided_free(struct guided *guided);
/* A valid config not yet started; false when it wants a random one. */
bool guided_propose(struct guided *guided, uint32_t *config);
/* A good region is known already, so the search need not begin by ranging widely. */
void guided_skip_opening(struct guided *guided);
void guided_start(struct guided *guided, const uint32_t *config);
void guided_tell(struct guided *guided, const uint32_t *config, double time_ms);
void guided_charge(struct guided *guided, const uint32_t *config, double seconds, bool finished);

#endif
