#include "common/policy/sampling.h"

const struct sampling_modes sampling_of_launches = {
    .quick = {.most = 5, .limits = {{3, 0.1}, {1, 1}}, .slow = {2, 1.3}},
    .careful = {.most = SAMPLING_MAX_SAMPLES, .limits = {{8, 0.05}, {2, 1}}},
};

const struct sampling_modes sampling_of_calls = {
    .quick = {.most = 12, .limits = {{3, 0.03}, {1, 1}}, .slow = {3, 1.5}},
    .careful = {.most = 25, .limits = {{8, 0.1}, {1, 1}}},
};

/* At the power limit the clock swings with a period of about a second. */
const struct sampling_modes sampling_under_load = {
    .quick = {.most = SAMPLING_MAX_SAMPLES, .limits = {{3, 1.1}, {1, 2}}, .slow = {3, 1.5}},
    .careful = {.most = SAMPLING_MAX_SAMPLES, .limits = {{8, 1.1}, {2, 2}}},
};

struct load sampling_load(const struct job *job)
{
    return job->steady_load ? (struct load){.first_s = 0.5, .each_s = 0.03, .batch_s = 0.004}
                            : (struct load){0};
}

size_t sampling_flush_bytes(const struct job *job)
{
    return job->warm_cache ? 0 : 2 * (size_t)job->device.l2_bytes;
}

double sampling_replay_margin_ms(const struct job *job)
{
    /* A processor learns the branches of a short call on one set of data. */
    return job->device.gpu ? 0.002 : 0.05;
}

size_t sampling_idle_bytes(const struct job *job)
{
    return (size_t)job->device.memory_bytes / 64;
}
