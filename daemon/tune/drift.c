#include "daemon/tune/drift.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/tune/final.h"

enum {
    FEWEST_BETWEEN_READINGS = 2,
    PASSES = 2,
    MAX_RETAKES = 64, /* in one pass: the fastest */
    RETAKES_AT_ONCE = 8
};
/* The time between two readings is at least this many times what one costs. */
static const double REST_FACTOR = 20;
/* Smaller changes are the ordinary noise of a very short kernel. */
static const double GPU_NOISE_MS = 0.002, HOST_NOISE_MS = 0.05;

struct observation {
    uint32_t *config;
    double time_ms;
    double reading_ms; /* the slower of the two around it; until the second, the one before */
};

struct watch {
    uint32_t *config;  /* NULL until one has worked */
    struct task *task; /* NULL until the first reading */
    bool is_reading, has_failed;
    double last_ms, lowest_ms;
    double unconfirmed_ms; /* a slow reading that is being repeated, or 0 */
    double due_s;
    struct observation *observations;
    size_t count, covered; /* the first so many have a reading after them */
};

void drift_init(struct drift *drift, struct study *study)
{
    /* A command times itself, and may be costly or have effects of its own. */
    *drift = (struct drift){.study = study, .is_over = study->job->language->has_command};
    drift->watches = xcalloc(study->order.device_count, sizeof *drift->watches);
}

static void forget_observations(struct watch *watch)
{
    while (watch->count)
        free(watch->observations[--watch->count].config);
    watch->covered = 0;
}

void drift_clear(struct drift *drift)
{
    for (size_t i = 0; drift->watches && i < drift->study->order.device_count; i++) {
        forget_observations(&drift->watches[i]);
        free(drift->watches[i].observations);
        free(drift->watches[i].config);
    }
    free(drift->watches);
    config_list_clear(&drift->retakes);
}

static bool is_slow(const struct drift *drift, const struct watch *watch, double reading_ms)
{
    bool is_gpu = drift->study->job->device.gpu;
    return reading_ms > ranking_reach(is_gpu) * watch->lowest_ms &&
           reading_ms > watch->lowest_ms + (is_gpu ? GPU_NOISE_MS : HOST_NOISE_MS);
}

/* An exclusive device has room for no second context, and a workload for none at each problem. */
static bool drops_sentinel(const struct drift *drift, size_t device)
{
    return study_device(drift->study, device)->exclusive || drift->sharers;
}

static void take_reading(struct drift *drift, size_t device, double reading_ms,
                         const struct run_facts *run)
{
    struct watch *watch = &drift->watches[device];
    double cost_s =
        run->slot_end_s - run->slot_start_s + (drops_sentinel(drift, device) ? run->context_s : 0);
    watch->due_s = drift->study->now_s + REST_FACTOR * cost_s * fmax(1, (double)drift->sharers);
    watch->last_ms = reading_ms;
    watch->lowest_ms = fmin(watch->lowest_ms, reading_ms);
    for (; watch->covered < watch->count; watch->covered++) {
        struct observation *observation = &watch->observations[watch->covered];
        observation->reading_ms = fmax(observation->reading_ms, reading_ms);
    }
}

void drift_observe(struct drift *drift, const struct task *task, const struct result *result)
{
    if (drift->is_over || result->outcome != OUTCOME_OK)
        return;
    struct watch *watch = &drift->watches[task->ran_on];
    const struct job *job = drift->study->job;
    watch->observations =
        xreallocarray(watch->observations, watch->count + 1, sizeof *watch->observations);
    watch->observations[watch->count++] =
        (struct observation){config_copy(job, task->unit.config), result->time_ms, watch->last_ms};
    if (watch->config)
        return;
    watch->config = config_copy(job, task->unit.config);
    watch->lowest_ms = INFINITY;
    take_reading(drift, (size_t)task->ran_on, result->time_ms, &result->run);
    watch->due_s = 0; /* that run's cost, in a new process, says little of a reading's */
}

static void drop_sentinel(const struct drift *drift, struct watch *watch)
{
    if (watch->task)
        pipeline_drop(drift->study->pipeline, watch->task);
    watch->task = NULL;
    watch->is_reading = false;
}

static void on_reading(struct drift *drift, struct task *task, const struct result *result)
{
    size_t device = (size_t)task->device;
    struct watch *watch = &drift->watches[device];
    /* If it matters, the final will find the failure again and file it. */
    if (result->outcome != OUTCOME_OK) {
        watch->has_failed = true;
        drop_sentinel(drift, watch);
        return;
    }
    if (!watch->unconfirmed_ms && is_slow(drift, watch, result->time_ms)) {
        watch->unconfirmed_ms = result->time_ms;
        pipeline_queue(drift->study->pipeline, task);
        return;
    }
    double first_ms = watch->unconfirmed_ms ? watch->unconfirmed_ms : INFINITY;
    take_reading(drift, device, fmin(first_ms, result->time_ms), &result->run);
    watch->unconfirmed_ms = 0;
    watch->is_reading = false;
    if (drops_sentinel(drift, device))
        drop_sentinel(drift, watch);
}

/* A disturbance only adds time, so the lower of the two is nearer the truth. */
static void on_retake(struct drift *drift, struct task *task, const struct result *result)
{
    struct study *study = drift->study;
    struct record stored = {0};
    db_begin(study->results.db);
    if (result->outcome != OUTCOME_OK)
        results_fail_family(&study->results, task->unit.config, result, NULL);
    else if (results_get(&study->results, task->unit.config, &stored) &&
             result->time_ms < stored.result.time_ms)
        results_retime_family(&study->results, task->unit.config, result);
    record_clear(&stored);
    study_check_store(study);
    drift_observe(drift, task, result);
    drift->retaking--;
    pipeline_drop(study->pipeline, task);
}

void drift_on_result(struct drift *drift, struct task *task, const struct result *result)
{
    if (task->purpose == PURPOSE_SENTINEL)
        on_reading(drift, task, result);
    else
        on_retake(drift, task, result);
}

static void start_reading(struct drift *drift, size_t device)
{
    struct watch *watch = &drift->watches[device];
    if (watch->is_reading || watch->has_failed)
        return;
    if (watch->task)
        pipeline_queue(drift->study->pipeline, watch->task);
    else
        watch->task =
            study_add_task_for(drift->study, watch->config, PURPOSE_SENTINEL, (int)device);
    watch->is_reading = true;
}

void drift_advance(struct drift *drift)
{
    for (size_t i = 0; !drift->is_over && i < drift->study->order.device_count; i++) {
        const struct watch *watch = &drift->watches[i];
        if (watch->count - watch->covered >= FEWEST_BETWEEN_READINGS &&
            drift->study->now_s >= watch->due_s)
            start_reading(drift, i);
    }
}

/* True once every result has a reading after it. */
static bool finish_readings(struct drift *drift)
{
    bool is_reading = false;
    for (size_t i = 0; i < drift->study->order.device_count; i++) {
        if (drift->watches[i].covered < drift->watches[i].count)
            start_reading(drift, i);
        is_reading |= drift->watches[i].is_reading;
    }
    return !is_reading;
}

static int slowest_first(const void *a, const void *b)
{
    double x = ((const struct observation *)a)->time_ms,
           y = ((const struct observation *)b)->time_ms;
    return (x < y) - (x > y);
}

/* Lists them for another pass or, after the last, doubts the search if one of them matters. */
static void find_disturbed(struct drift *drift, struct watch *watch, double best_ms)
{
    const struct job *job = drift->study->job;
    double final_ms = ranking_reach(job->device.gpu) * best_ms;
    size_t found = 0;
    if (watch->count)
        qsort(watch->observations, watch->count, sizeof *watch->observations, slowest_first);
    for (size_t i = watch->count; i-- > 0 && found < MAX_RETAKES;) {
        const struct observation *observation = &watch->observations[i];
        if (!is_slow(drift, watch, observation->reading_ms))
            continue;
        found++;
        double calm_ms = observation->time_ms * watch->lowest_ms / observation->reading_ms;
        if (drift->passes < PASSES)
            config_list_add(&drift->retakes, job, observation->config);
        else
            drift->is_suspect |= observation->time_ms > final_ms && calm_ms < best_ms;
    }
    forget_observations(watch);
}

static void start_retakes(struct drift *drift)
{
    struct config_list *retakes = &drift->retakes;
    for (; retakes->count && drift->retaking < RETAKES_AT_ONCE; drift->retaking++) {
        study_add_task_for(drift->study, retakes->items[--retakes->count], PURPOSE_RETAKE,
                           ANY_DEVICE);
        free(retakes->items[retakes->count]);
    }
}

/* False while readings are under way. With few results, all of them reach the final anyway. */
static bool plan_pass(struct drift *drift)
{
    struct study *study = drift->study;
    struct record_list fastest = results_fastest(&study->results, FINAL_FEWEST_LEADERS + 1);
    bool matters = study_check_store(study) && fastest.count > FINAL_FEWEST_LEADERS;
    double best_ms = matters ? fastest.items[0].result.time_ms : 0;
    record_list_clear(&fastest);
    if (matters && !finish_readings(drift))
        return false;
    for (size_t i = 0; matters && i < study->order.device_count; i++)
        find_disturbed(drift, &drift->watches[i], best_ms);
    drift->passes++;
    return true;
}

bool drift_settle(struct drift *drift)
{
    if (drift->is_over)
        return true;
    if (!drift->retakes.count && !drift->retaking && !plan_pass(drift))
        return false;
    start_retakes(drift);
    if (drift->retaking)
        return false;
    for (size_t i = 0; i < drift->study->order.device_count; i++)
        drop_sentinel(drift, &drift->watches[i]);
    drift->is_over = true;
    return true;
}
