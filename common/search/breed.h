/* Variations on configs. Each function that returns true leaves a config of the space. */
#ifndef ISOTUNE_BREED_H
#define ISOTUNE_BREED_H

#include "common/space/space.h"

/* Changes one parameter, more often to a value nearby, and others where constraints demand it. */
bool breed_mutant(struct space *space, struct rng *rng, uint32_t *config);
/* The same for a given parameter, which has several values. */
bool breed_change(struct space *space, struct rng *rng, size_t parameter, uint32_t *config);
/* Takes each value from `other` with an even chance. */
bool breed_cross(struct space *space, struct rng *rng, const uint32_t *other, uint32_t *config);

#endif
