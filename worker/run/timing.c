#include "worker/run/timing.h"

#include "common/base/clock.h"
#include "worker/run/buffers.h"
#include "worker/run/check.h"

enum {
    MAX_LATE_SAMPLES = 6,
    WATCH_NS = 5000000 /* longer than two time slices of a shared GPU */
};

/* A launch of this length outweighs the costs of loading, queueing and cold caches. */
static const double long_launch_ms = 50;
static const double throttled_share = 0.75;

bool timing_begin_launch(struct run_state *run)
{
    run->launched = true;
    return run_phase(run, PHASE_LAUNCH);
}

/* Whatever it writes to the outputs is undone, so that it cannot do the timed work. */
static bool lay_out(struct run_state *run)
{
    return !plan_layout_count(run->plan) ||
           (run_collect(run, NULL, 0) && timing_begin_launch(run) &&
            run->backend->calls->lay_out(run->backend, &run->failure) &&
            buffers_reset_outputs(run));
}

static bool launch(struct run_state *run, bool gated, struct sample *sample)
{
    *sample = (struct sample){0};
    run->backend->shared_poison =
        poison_pattern((struct element_format){.kind = ELEMENT_FLOAT}, run->poison);
    return timing_begin_launch(run) &&
           run->backend->calls->launch(run->backend, gated, sample, &run->failure);
}

bool timing_first_launch(struct run_state *run, double *rough_ms)
{
    struct sample sample;
    /* Wait for our own tasks first, so that a fault in one is not blamed on the config. */
    if (!lay_out(run) || !run_collect(run, NULL, 0) || !launch(run, false, &sample))
        return false;
    *rough_ms = sample.is_launcher ? 0 : sample.ms;
    return true;
}

bool timing_narrow_launch(struct run_state *run, int sms)
{
    if (!lay_out(run) || !run_collect(run, NULL, 0))
        return false;
    run->launched = true;
    return run_phase(run, PHASE_NARROW) &&
           run->backend->calls->launch_narrow(run->backend, sms, &run->failure) &&
           run_phase(run, PHASE_WORK);
}

bool timing_settle_early(struct timing *timing, double rough_ms)
{
    if (timing->careful || timing->best_ms <= 0 || rough_ms < 2 * timing->best_ms + long_launch_ms)
        return false;
    timing->samples_ms[timing->count++] = rough_ms;
    return true;
}

bool timing_is_enough(const struct timing *timing, double spent_s)
{
    const struct sampling_modes *modes =
        timing->steady ? &sampling_under_load : &sampling_of_launches;
    const struct sampling *rules = timing->careful ? &modes->careful : &modes->quick;
    size_t count = timing->count;
    for (size_t i = 0; i < SAMPLING_LIMITS; i++)
        if (count >= rules->limits[i].samples && spent_s > rules->limits[i].seconds)
            return true;
    /* Noise only adds time, so a config is slow only if its quickest sample is. */
    bool slow = timing->best_ms > 0 && rules->slow.samples && count >= rules->slow.samples;
    for (size_t i = 0; i < count; i++)
        slow = slow && timing->samples_ms[i] > rules->slow.factor * timing->best_ms;
    return slow || count == rules->most;
}

static bool watch_gpu(struct run_state *run, struct finding *found)
{
    struct task task = {.kind = TASK_WATCH, .duration = WATCH_NS};
    *found = (struct finding){0};
    return run->backend->is_host ||
           (run->backend->calls->submit(run->backend, &task, &run->failure) &&
            run_collect(run, found, 1));
}

static const char *gpu_disturbance(const struct run_state *run, const struct finding *after)
{
    /* One gap may be a context of ours that is going away; a busy neighbour makes them steadily. */
    if (after->gaps >= 2)
        return "another program used the GPU";
    double nominal_cycles = (double)after->running_ns * (double)run->job->device.clock_khz / 1e6;
    if (!run->job->steady_load && (double)after->cycles_run < throttled_share * nominal_cycles)
        return "the GPU's clock dropped below 75% of its maximum";
    return NULL;
}

static bool check_again(struct run_state *run)
{
    return check_all(run) ||
           (run->failure.outcome && err_prefix(&run->failure.err, "after repeated launches"));
}

bool timing_sample(struct run_state *run, struct sample *sample)
{
    return lay_out(run) && store_flush_cache(run) && launch(run, true, sample);
}

/* Launches follow one another with no more in between than they need to be right. */
static bool keep_busy(struct run_state *run, double seconds)
{
    double now_s = clock_monotonic_s(), end_s = now_s + seconds;
    for (size_t batch = 1; now_s < end_s;) {
        for (size_t i = 0; i < batch; i++)
            if (!buffers_refill(run) || !lay_out(run) || !timing_begin_launch(run) ||
                !run->backend->calls->queue(run->backend, &run->failure))
                return false;
        if (!run_collect(run, NULL, 0))
            return false;
        double before_s = now_s;
        now_s = clock_monotonic_s();
        batch *= now_s - before_s < sampling_load(run->job).batch_s ? 2 : 1;
    }
    return true;
}

bool timing_measure(struct run_state *run, struct timing *timing)
{
    struct finding after;
    size_t late = 0, preempted = 0;
    /* A comparison would push the candidate's data out of a cache that is meant to stay warm. */
    bool check_each = timing->careful && (run->backend->is_host || !run->job->warm_cache);
    bool unchecked = false;
    struct load load = sampling_load(run->job);
    if (!keep_busy(run, load.first_s))
        return false;
    for (double start_s = clock_monotonic_s();
         !timing_is_enough(timing, clock_monotonic_s() - start_s);) {
        struct sample sample;
        if ((unchecked && !check_again(run)) || !keep_busy(run, load.each_s) ||
            !buffers_reset(run) || !timing_sample(run, &sample))
            return false;
        unchecked = check_each;
        if (sample.late && (sample.is_launcher || sample.ms < long_launch_ms) &&
            late++ < MAX_LATE_SAMPLES)
            continue;
        preempted += sample.preempted;
        timing->host_is_timed = sample.host_is_timed;
        timing->samples_ms[timing->count++] = sample.ms;
    }
    if (timing->careful && !watch_gpu(run, &after))
        return false;
    if (timing->careful)
        timing->suspect = 2 * preempted > timing->count ? "other programs kept the processor busy"
                                                        : gpu_disturbance(run, &after);
    return check_again(run);
}
