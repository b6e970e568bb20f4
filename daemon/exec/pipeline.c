#include "daemon/exec/pipeline.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"

static const double CONTEXT_BYTES = 512e6, CONTEXTS_PER_JOB = 3, ROOMY_SHARE = 0.7;
static const double GROUP_SHARE = 0.4, PYTHON_GROUP = 16.5;

/* The buffers, with the reference's copy of those that are written. */
static double buffer_bytes(const struct job *job)
{
    static const double COPIES[] = {
        [ROLE_IN] = 1, [ROLE_OUT] = 2, [ROLE_INOUT] = 3, [ROLE_SCRATCH] = 1};
    struct err err;
    uint32_t first[JOB_MAX_PARAMETERS] = {0};
    struct plan *plan = plan_new(job, job->default_config ? job->default_config : first, &err);
    double bytes = 0;
    for (size_t i = 0; plan && i < job->argument_count; i++)
        bytes += (double)plan->arguments[i].bytes * COPIES[job->arguments[i].role];
    plan_free(plan);
    return bytes;
}

static double validation_bytes(const struct job *job)
{
    double most = 0;
    for (size_t i = 0; i < job->validation_count; i++)
        most = fmax(most, buffer_bytes(job->validations[i]));
    return most;
}

static double context_bytes(const struct job *job)
{
    return job->device.gpu ? CONTEXTS_PER_JOB * CONTEXT_BYTES : 0;
}

bool pipeline_has_room_for_second_set(const struct job *job)
{
    return 2 * buffer_bytes(job) + validation_bytes(job) <=
           ROOMY_SHARE * (double)job->device.memory_bytes;
}

/* The inputs of one other problem at a time are held beside the job's own and their second set. */
static void reserve_alone(struct work *work, const struct job *job)
{
    double own = buffer_bytes(job), other = validation_bytes(job);
    double second = pipeline_has_room_for_second_set(job) && job_checks_outputs(job) ? own : 0;
    work->memory_bytes = fmax(work->memory_bytes, own + second + other + context_bytes(job));
}

bool pipeline_reserve(struct pipeline *pipeline, const struct job *job, double *bytes)
{
    double all = *bytes + buffer_bytes(job);
    /* A Python job's tensors are not known here, so few of its problems are held together. */
    all += job->language->has_server ? (double)job->device.memory_bytes * GROUP_SHARE / PYTHON_GROUP
                                     : 0;
    if (*bytes && all > GROUP_SHARE * (double)job->device.memory_bytes)
        return false;
    *bytes = all;
    reserve_alone(&pipeline->work, job);
    if (job->language->has_binary)
        pipeline->work.memory_bytes =
            fmax(pipeline->work.memory_bytes, all + 2 * context_bytes(job));
    return true;
}

struct pipeline *pipeline_new(struct executor *executor, const struct order *order,
                              const struct device *const *devices, struct preload *preload,
                              int contexts_ahead, struct err *err)
{
    struct workspace *workspace = workspace_new(executor, order, preload, err);
    if (!workspace)
        return NULL;
    struct pipeline *pipeline = xcalloc(1, sizeof *pipeline);
    pipeline->work = (struct work){
        .executor = executor,
        .order = order,
        .workspace = workspace,
        .trouble = {.executor = executor, .job_name = order->job->name},
        /* A framework's start-up is mostly CPU work, which overlaps better than the driver's. */
        .contexts_ahead = order->job->language->has_server ? 2 * contexts_ahead : contexts_ahead,
    };
    reserve_alone(&pipeline->work, order->job);
    TAILQ_INIT(&pipeline->work.tasks);
    compiles_init(&pipeline->compiles, &pipeline->work);
    pipeline->pool_count = order->device_count;
    pipeline->pools = xcalloc(pipeline->pool_count, sizeof *pipeline->pools);
    for (size_t i = 0; i < pipeline->pool_count; i++)
        pool_init(&pipeline->pools[i], &pipeline->work, devices[i], (int)i);
    return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
    assert(TAILQ_EMPTY(&pipeline->work.tasks) && !pipeline_has_processes(pipeline));
    for (size_t i = 0; i < pipeline->pool_count; i++)
        pool_drop_inputs(&pipeline->pools[i]);
    compiles_clear(&pipeline->compiles);
    workspace_free(pipeline->work.workspace);
    free(pipeline->pools);
    free(pipeline);
}

static void wake(const struct pipeline *pipeline)
{
    executor_wake(pipeline->work.executor);
}

static bool add_support(struct work *work, const struct problem *problem, enum unit_kind kind,
                        const uint32_t *config, struct err *err)
{
    struct task *task = task_new_support(problem, kind, config, err);
    if (task)
        TAILQ_INSERT_HEAD(&work->tasks, task, link);
    return task != NULL;
}

void pipeline_start(struct pipeline *pipeline)
{
    const struct job *job = pipeline->work.order->job;
    assert(pipeline->state == PIPELINE_NEW);
    pipeline->state = PIPELINE_STARTED;
    if (job->language->has_device_code)
        add_support(&pipeline->work, &(struct problem){.job = job}, UNIT_SUPPORT, NULL, NULL);
}

void pipeline_stop(struct pipeline *pipeline)
{
    pipeline->state = PIPELINE_STOPPED;
    for (size_t i = 0; i < pipeline->pool_count; i++)
        pool_kill_workers(&pipeline->pools[i]);
    for (struct task *task = TAILQ_FIRST(&pipeline->work.tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        pipeline_drop(pipeline, task);
    }
    if (pipeline->interpreter)
        child_kill(pipeline->interpreter);
    wake(pipeline);
}

struct task *pipeline_add(struct pipeline *pipeline, const struct problem *problem,
                          const uint32_t *config, struct err *err)
{
    assert(pipeline->state == PIPELINE_STARTED);
    struct work *work = &pipeline->work;
    if (job_compiles_checker(problem->job) && !work_support(work, UNIT_CHECKER, problem->job) &&
        !add_support(work, problem, UNIT_CHECKER, config, err))
        return NULL;
    struct task *task = task_new(problem, config, err);
    if (task)
        TAILQ_INSERT_TAIL(&pipeline->work.tasks, task, link);
    wake(pipeline);
    return task;
}

void pipeline_assign(struct pipeline *pipeline, struct task *task, enum purpose purpose, int device)
{
    assert(task->state != TASK_RUNNING || (task->purpose == purpose && task->device == device));
    task->purpose = purpose;
    task->device = device;
    TAILQ_REMOVE(&pipeline->work.tasks, task, link);
    TAILQ_INSERT_HEAD(&pipeline->work.tasks, task, link);
}

void pipeline_make_optional(struct task *task)
{
    task->is_optional = true;
}

void pipeline_move(struct task *task, const struct problem *problem)
{
    assert(!task->is_queued && problem->job == task->unit.problem.job);
    task->unit.problem = *problem;
}

void pipeline_queue(struct pipeline *pipeline, struct task *task)
{
    assert(task->state <= TASK_COMPILED && !task->is_queued);
    task->is_queued = true;
    wake(pipeline);
}

void pipeline_drop(struct pipeline *pipeline, struct task *task)
{
    TAILQ_REMOVE(&pipeline->work.tasks, task, link);
    if (task->worker)
        pool_release_worker(task->worker);
    if (task->compilation)
        compiles_leave(task);
    task_free(task);
    wake(pipeline);
}

struct task *pipeline_take_result(struct pipeline *pipeline, size_t member, struct result *result)
{
    struct task *task;
    TAILQ_FOREACH (task, &pipeline->work.tasks, link)
        if (task->state == TASK_DONE && task->purpose != PURPOSE_SUPPORT &&
            task->unit.problem.member == member) {
            *result = result_take(&task->result);
            task->state = result->outcome == OUTCOME_OK ? TASK_COMPILED : TASK_FAILED;
            return task;
        }
    return NULL;
}

void pipeline_hint(struct pipeline *pipeline, size_t member, double best_ms, int tasks)
{
    struct task *task;
    TAILQ_FOREACH (task, &pipeline->work.tasks, link)
        if (task->unit.problem.member == member)
            task->best_ms = best_ms;
    pipeline->pools[0].foreseen_tasks = tasks;
}

void pipeline_try_cache(struct pipeline *pipeline, struct task *task)
{
    if (task->state == TASK_NEW)
        compiles_needs_compiler(&pipeline->compiles, task);
}

void pipeline_forget(struct pipeline *pipeline, size_t member)
{
    for (struct task *task = TAILQ_FIRST(&pipeline->work.tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->unit.problem.member == member && task->purpose != PURPOSE_SUPPORT)
            pipeline_drop(pipeline, task);
    }
    for (size_t i = 0; i < pipeline->pool_count; i++)
        pool_drop_member(&pipeline->pools[i], member);
}

bool pipeline_wants_compile(const struct pipeline *pipeline)
{
    return pipeline_can_start_process(pipeline) && compiles_have_waiting(&pipeline->compiles);
}

static void on_interpreter_ready(void *context)
{
    struct pipeline *pipeline = context;
    pipeline->interpreter_is_ready = true;
}

static void on_interpreter_failed(void *context, struct attempt *attempt)
{
    struct pipeline *pipeline = context;
    pipeline->interpreter_is_ready = false;
    trouble_judge(&pipeline->work.trouble, STAGE_COMPILE, attempt);
    child_kill(pipeline->interpreter);
}

static void on_interpreter_stuck(void *context)
{
    struct pipeline *pipeline = context;
    trouble_give_up(&pipeline->work.trouble, STAGE_COMPILE, "the interpreter cannot be killed");
}

static void on_interpreter_gone(void *context)
{
    struct pipeline *pipeline = context;
    pipeline->interpreter = NULL;
}

static void assert_invariants(const struct pipeline *pipeline)
{
    const struct task *task;
    TAILQ_FOREACH (task, &pipeline->work.tasks, link) {
        assert(pipeline->state == PIPELINE_STARTED && task->state != TASK_FAILED);
        assert(task->state != TASK_RUNNING || (task->worker && task->is_queued));
    }
    compiles_assert_invariants(&pipeline->compiles);
    for (size_t i = 0; i < pipeline->pool_count; i++)
        pool_assert_invariants(&pipeline->pools[i]);
}

void pipeline_advance(struct pipeline *pipeline)
{
    static const struct child_events EVENTS = {on_interpreter_ready, on_interpreter_failed,
                                               on_interpreter_stuck, on_interpreter_gone};
    const struct work *work = &pipeline->work;
    assert_invariants(pipeline);
    compiles_advance(&pipeline->compiles);
    for (size_t i = 0; i < pipeline->pool_count; i++) {
        if (pipeline_has_left_devices(pipeline))
            pool_drop_inputs(&pipeline->pools[i]);
        else
            pool_advance(&pipeline->pools[i]);
    }
    if (work->order->job->language->has_server && !pipeline->interpreter &&
        pipeline_is_live(pipeline) && !trouble_is_backing_off(&work->trouble, STAGE_COMPILE))
        pipeline->interpreter = child_start_interpreter(work->workspace, &EVENTS, pipeline);
}

bool pipeline_is_live(const struct pipeline *pipeline)
{
    return pipeline->state == PIPELINE_STARTED && !pipeline->work.trouble.error.code;
}

bool pipeline_can_start_process(const struct pipeline *pipeline)
{
    const struct work *work = &pipeline->work;
    return pipeline_is_live(pipeline) && !trouble_is_backing_off(&work->trouble, STAGE_COMPILE) &&
           !trouble_is_backing_off(&work->trouble, STAGE_RUN) &&
           (!work->order->job->language->has_server || pipeline->interpreter_is_ready);
}

struct pool *pipeline_pool(const struct pipeline *pipeline, const struct device *device)
{
    for (size_t i = 0; i < pipeline->pool_count; i++)
        if (pipeline->pools[i].device == device)
            return &pipeline->pools[i];
    return NULL;
}

struct census pipeline_census(const struct pipeline *pipeline)
{
    struct census census = {0};
    for (size_t i = 0; i < pipeline->pool_count; i++)
        pool_count(&pipeline->pools[i], &census);
    return census;
}

bool pipeline_is_working(const struct pipeline *pipeline)
{
    struct census census = pipeline_census(pipeline);
    return census.starting || census.holding_slot || compiles_have_processes(&pipeline->compiles) ||
           (pipeline->interpreter && !pipeline->interpreter_is_ready);
}

bool pipeline_has_left_devices(const struct pipeline *pipeline)
{
    return pipeline->state == PIPELINE_STOPPED && !pipeline_census(pipeline).all;
}

bool pipeline_has_processes(const struct pipeline *pipeline)
{
    return compiles_have_processes(&pipeline->compiles) || pipeline->interpreter ||
           pipeline_census(pipeline).all;
}
