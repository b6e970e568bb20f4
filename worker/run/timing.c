#include "worker/run/timing.h"

#include "common/base/clock.h"
#include "worker/run/buffers.h"
#include "worker/run/check.h"

enum {
    QUICK_SAMPLES = 5,
    CAREFUL_SAMPLES = 8,
    MAX_LATE_SAMPLES = 6,
    WATCH_NS = 5000000 /* more than two of the slices in which a GPU is shared */
};

static const double quick_seconds = 0.1;
static const double careful_seconds = 0.05, careful_limit_seconds = 1;
/* From here on, what a first launch pays for loading and cold caches cannot double its time. */
static const double long_launch_ms = 50;
static const double throttled_share = 0.75;

static bool launch(struct rig *rig, bool gated, struct sample *sample)
{
    *sample = (struct sample){0};
    if (!rig_phase(rig, PHASE_LAUNCH))
        return false;
    rig->launched = true;
    return rig->backend->calls->launch(rig->backend, gated, sample, &rig->failure);
}

bool timing_first_launch(struct rig *rig, double *rough_ms)
{
    struct sample sample;
    /* A fault in our own tasks must come out now, while it cannot be taken for the config's. */
    if (!rig_collect(rig, NULL, 0) || !launch(rig, false, &sample))
        return false;
    *rough_ms = sample.ms;
    return true;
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
    size_t count = timing->count;
    if (timing->careful)
        return count == TIMING_MAX_SAMPLES ||
               (count >= CAREFUL_SAMPLES && spent_s > careful_seconds) ||
               (count >= 2 && spent_s > careful_limit_seconds);
    /* Noise only adds time, so even the quickest sample must be slow, and one is not enough. */
    bool behind = timing->best_ms > 0 && count >= 2;
    for (size_t i = 0; i < count; i++)
        behind = behind && timing->samples_ms[i] > 1.3 * timing->best_ms;
    return behind || count == QUICK_SAMPLES || (count >= 3 && spent_s > quick_seconds) ||
           (count >= 1 && spent_s > 10 * quick_seconds);
}

static bool watch_gpu(struct rig *rig, struct finding *found)
{
    struct task task = {.kind = TASK_WATCH, .duration = WATCH_NS};
    *found = (struct finding){0};
    return rig->backend->is_host ||
           (rig->backend->calls->submit(rig->backend, &task, &rig->failure) &&
            rig_collect(rig, found, 1));
}

static const char *doubt(const struct rig *rig, const struct finding *after)
{
    /* One gap may be a context of ours that is going away; a busy neighbour makes them steadily. */
    if (after->gaps >= 2)
        return "another program used the GPU";
    double nominal_cycles = (double)after->running_ns * (double)rig->job->device.clock_khz / 1e6;
    if ((double)after->cycles_run < throttled_share * nominal_cycles)
        return "the GPU's clock dropped below 75% of its maximum";
    return NULL;
}

static bool check_again(struct rig *rig)
{
    return check_all(rig) ||
           (rig->failure.outcome && err_prefix(&rig->failure.err, "after repeated launches"));
}

bool timing_measure(struct rig *rig, struct timing *timing)
{
    struct finding after;
    size_t late = 0, preempted = 0;
    /* A comparison would push the candidate's data out of a cache that is meant to stay warm. */
    bool check_each = timing->careful && (rig->backend->is_host || !rig->job->warm_cache);
    bool unchecked = false;
    for (double start_s = clock_monotonic_s();
         !timing_is_enough(timing, clock_monotonic_s() - start_s);) {
        struct sample sample;
        if ((unchecked && !check_again(rig)) || !buffers_reset(rig) || !store_flush_cache(rig) ||
            !launch(rig, true, &sample))
            return false;
        unchecked = check_each;
        if (sample.late && sample.ms < long_launch_ms && late++ < MAX_LATE_SAMPLES)
            continue;
        preempted += sample.preempted;
        timing->samples_ms[timing->count++] = sample.ms;
    }
    if (timing->careful && !watch_gpu(rig, &after))
        return false;
    if (timing->careful)
        timing->suspect = 2 * preempted > timing->count ? "other programs kept the processor busy"
                                                        : doubt(rig, &after);
    return check_again(rig);
}
