/* A seeded generator that gives the same numbers on every machine. */
#ifndef ISOTUNE_RNG_H
#define ISOTUNE_RNG_H

#include <stdint.h>

struct rng {
    uint64_t state;
};

uint64_t rng_next(struct rng *rng);
/* Uniform in [0, bound); bound > 0. */
uint64_t rng_below(struct rng *rng, uint64_t bound);
/* Uniform in [0, 1). */
double rng_unit(struct rng *rng);
/* Scrambles one word. */
uint64_t rng_mix(uint64_t word);

#endif
