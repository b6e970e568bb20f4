#include "common/search/breed.h"

static uint32_t other_value(struct rng *rng, uint32_t value, size_t count)
{
    if (rng_below(rng, 2))
        return (value + 1 + rng_below(rng, count - 1)) % count;
    int64_t step = 1 + (int64_t)rng_below(rng, 1 + count / 16);
    int64_t near = value + (rng_below(rng, 2) ? step : -step);
    return near >= 0 && near < (int64_t)count ? near : 2 * (int64_t)value - near;
}

bool breed_mutant(struct space *space, struct rng *rng, uint32_t *config)
{
    size_t count, tunable[JOB_MAX_PARAMETERS], tunable_count = 0;
    const struct parameter *parameters = space_parameters(space, &count);
    for (size_t i = 0; i < count; i++)
        if (parameters[i].count > 1)
            tunable[tunable_count++] = i;
    return tunable_count > 0 &&
           breed_change(space, rng, tunable[rng_below(rng, tunable_count)], config);
}

bool breed_change(struct space *space, struct rng *rng, size_t parameter, uint32_t *config)
{
    size_t count;
    const struct parameter *parameters = space_parameters(space, &count);
    config[parameter] = other_value(rng, config[parameter], parameters[parameter].count);
    return space_repair(space, parameter, config);
}

bool breed_cross(struct space *space, struct rng *rng, const uint32_t *other, uint32_t *config)
{
    size_t count;
    space_parameters(space, &count);
    for (size_t i = 0; i < count; i++)
        if (rng_below(rng, 2))
            config[i] = other[i];
    return count > 0 && space_repair(space, rng_below(rng, count), config);
}
