/* Launching a bound candidate, and taking its samples. */
#ifndef ISOTUNE_TIMING_H
#define ISOTUNE_TIMING_H

#include "common/policy/sampling.h"
#include "worker/run/state.h"

struct timing {
    bool careful, steady;
    double best_ms; /* 0 if there is none yet */
    double samples_ms[SAMPLING_MAX_SAMPLES];
    size_t count;
    const char *host_is_timed; /* as of the last sample */
    const char *suspect;       /* why the samples may be disturbed, or NULL */
};

/* The first launch, on buffers that are already reset. It may load code, so it is not gated. */
bool timing_first_launch(struct run_state *run, double *rough_ms);
/* An untimed one before that, on so few SMs. */
bool timing_narrow_launch(struct run_state *run, int sms);
/* Takes the first launch's time as the only sample, if it is long and far behind the best. */
bool timing_settle_early(struct timing *timing, double rough_ms);
/* Whether the samples so far will do, `spent_s` after the first began. */
bool timing_is_enough(const struct timing *timing, double spent_s);
/* One timed launch, on buffers that are already reset. */
bool timing_sample(struct run_state *run, struct sample *sample);
/* Takes the samples, and checks the outputs of the last one; if careful, those of each. */
bool timing_measure(struct run_state *run, struct timing *timing);
/* From here on the config's own code runs: its deadline holds, and a fault is its own. */
bool timing_begin_launch(struct run_state *run);

#endif
