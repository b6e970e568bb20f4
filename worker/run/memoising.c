#include "worker/run/memoising.h"

#include "common/job/fill.h"
#include "worker/run/buffers.h"
#include "worker/run/timing.h"

static bool sample_on_seed(struct run_state *run, double *ms)
{
    struct sample sample;
    if (!buffers_reset(run))
        return false;
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct fill *fill = &run->job->arguments[i].fill;
        if (fill_is_random(fill) && buffer_is_writable(run, i) &&
            !buffer_fill(run, &run->buffers[i], fill))
            return false;
    }
    if (!timing_sample(run, &sample))
        return false;
    *ms = sample.ms;
    return true;
}

bool memoising_test(struct run_state *run)
{
    double new_ms, again_ms;
    for (int i = 0; i < REPLAY_TRIES; i++) {
        run->data_seed++;
        if (!sample_on_seed(run, &new_ms) || !sample_on_seed(run, &again_ms))
            return false;
        if (new_ms < REPLAY_FACTOR * again_ms + sampling_replay_margin_ms(run->job))
            return true;
    }
    return failure_set(&run->failure, OUTCOME_WRONG_RESULT,
                       "it replays its last answer: a launch on new inputs takes %.3g ms, and the "
                       "next on the same inputs %.3g ms",
                       new_ms, again_ms);
}
