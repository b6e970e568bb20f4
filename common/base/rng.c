/* SplitMix64. */
#include "common/base/rng.h"

static const uint64_t golden_step = 0x9E3779B97F4A7C15U;

uint64_t rng_mix(uint64_t word)
{
    word += golden_step;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9U;
    word = (word ^ word >> 27) * 0x94D049BB133111EBU;
    return word ^ word >> 31;
}

uint64_t rng_next(struct rng *rng)
{
    uint64_t word = rng_mix(rng->state);
    rng->state += golden_step;
    return word;
}

uint64_t rng_below(struct rng *rng, uint64_t bound)
{
    /* The lowest 2^64 mod bound words would favour small results. */
    uint64_t excess = -bound % bound, word;
    do
        word = rng_next(rng);
    while (word < excess);
    return word % bound;
}

double rng_unit(struct rng *rng)
{
    return (double)(rng_next(rng) >> 11) * 0x1p-53;
}
