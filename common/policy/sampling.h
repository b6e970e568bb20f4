/* How many times a candidate is timed, and what the device holds meanwhile. */
#ifndef ISOTUNE_SAMPLING_H
#define ISOTUNE_SAMPLING_H

#include "common/job/job.h"

enum {
    SAMPLING_MAX_SAMPLES = 50,
    SAMPLING_LIMITS = 2,
    /* A config replays if new inputs take it this many times as long, in each of so many tries. */
    REPLAY_FACTOR = 4,
    REPLAY_TRIES = 5
};

/* Sampling stops as soon as one of these rules holds. */
struct sampling {
    size_t most;
    /* There are at least so many samples, and they have taken longer than this. */
    struct {
        size_t samples;
        double seconds;
    } limits[SAMPLING_LIMITS];
    /* There are at least so many, each over `factor` times the best so far. 0: no such rule. */
    struct {
        size_t samples;
        double factor;
    } slow;
};

/* For the search, and for each round of the final. */
struct sampling_modes {
    struct sampling quick, careful;
};

/* For the launches of `cuda` and `c` jobs, and for the calls of `python` jobs. */
extern const struct sampling_modes sampling_of_launches, sampling_of_calls;
/* For both, if the job asks for steady load. */
extern const struct sampling_modes sampling_under_load;

/* For how long a config is launched back to back before its samples. All 0 unless a job asks. */
struct load {
    double first_s, each_s; /* before the first, and before each */
    double batch_s;         /* the host waits for the device about this often */
};

struct load sampling_load(const struct job *job);
/* How much memory is touched before each sample, to push the buffers out of the cache. */
size_t sampling_flush_bytes(const struct job *job);
/* By how much a launch on new inputs must pass REPLAY_FACTOR, besides. */
double sampling_replay_margin_ms(const struct job *job);
/* The most device memory that a worker keeps between requests, while others use the device. */
size_t sampling_idle_bytes(const struct job *job);

#endif
