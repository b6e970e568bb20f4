#include "tests/unit/core/scripted.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "daemon/exec/task.h"
#include "tests/unit/core/scripted_workspace.h"

static const double USUAL_S[] = {[IMPORT] = 1,     [COMPILE] = 0.1,        [CONTEXT] = 0.1,
                                 [PREPARE] = 0.01, [QUICK_RUN] = 0.01,     [FINAL_ROUND] = 0.01,
                                 [READING] = 0.01, [OTHER_PREPARE] = 0.01, [CHECK] = 0.01};
static const double EXIT_S = 0.005, STUCK_S = 30, THINK_S = 0.001, METER_S = 0.05;

struct gpu {
    struct executor *executor;
    int index;
    bool is_locked, is_loaded, is_metered;
    double released_s, reading_due_s;
};

struct child {
    TAILQ_ENTRY(child) link;
    struct workspace *workspace;
    const struct child_events *events;
    void *context;
    struct action action; /* its latest */
    bool is_spoilt;       /* by a fault */
    enum {
        NOTHING,
        ANSWER,
        STUCK,
        GONE
    } next;
    double due_s;
};

struct offload {
    TAILQ_ENTRY(offload) link;
    void (*on_done)(void *context);
    void *context;
    double due_s;
};

void scripted_init(struct executor *executor, void (*on_pass)(double now_s))
{
    *executor = (struct executor){
        .on_pass = on_pass, .now_s = 1000, .alarm_s = INFINITY, .memory_bytes = INFINITY};
    TAILQ_INIT(&executor->children);
    TAILQ_INIT(&executor->offloads);
}

void scripted_clear(struct executor *executor)
{
    cr_assert(TAILQ_EMPTY(&executor->children) && TAILQ_EMPTY(&executor->offloads));
    cr_assert_eq(executor->allocations, 0);
    free(executor->log);
}

double executor_now_s(const struct executor *executor)
{
    return executor->now_s;
}

void executor_wake(struct executor *executor)
{
    executor->is_woken = true;
}

void executor_wake_within(struct executor *executor, double seconds)
{
    executor->alarm_s = fmin(executor->alarm_s, executor->now_s + seconds);
}

void executor_offload(struct executor *executor, void (*work)(void *context),
                      void (*on_done)(void *context), void *context)
{
    struct offload *offload = xcalloc(1, sizeof *offload);
    *offload = (struct offload){
        .on_done = on_done, .context = context, .due_s = executor->now_s + THINK_S};
    TAILQ_INSERT_TAIL(&executor->offloads, offload, link);
    work(context);
}

double executor_available_bytes(const struct executor *executor)
{
    double bytes = executor->memory_bytes;
    const struct child *child;
    TAILQ_FOREACH (child, &executor->children, link)
        bytes -= executor->now_s > child->action.at_s + 1 ? child->action.peak_bytes : 0;
    return bytes;
}

static int index_of(const struct device *device)
{
    return device->uuid[strlen("GPU-")] - '0';
}

struct gpu *gpu_open(struct executor *executor, const struct device *device, struct err *err)
{
    (void)err;
    struct gpu gpu = {.executor = executor, .index = index_of(device)};
    return executor->gpus[gpu.index] = xmemdup(&gpu, sizeof gpu);
}

void gpu_close(struct gpu *gpu)
{
    cr_assert(!gpu->is_locked && !gpu->is_loaded && !gpu->is_metered);
    free(gpu);
}

bool gpu_try_lock(struct gpu *gpu)
{
    return gpu->is_locked = !gpu->executor->is_locked_by_stranger;
}

static bool is_running_on(const struct child *child, int gpu)
{
    return child->action.gpu == gpu && child->action.kind >= PREPARE && child->next == ANSWER;
}

void gpu_unlock(struct gpu *gpu)
{
    const struct child *child;
    TAILQ_FOREACH (child, &gpu->executor->children, link)
        cr_assert_not(is_running_on(child, gpu->index), "the lock is given up during a run");
    if (gpu->is_locked)
        gpu->released_s = gpu->executor->now_s;
    gpu->is_locked = false;
}

void gpu_keep_driver_loaded(struct gpu *gpu, bool wanted)
{
    gpu->is_loaded = wanted;
}

void gpu_keep_metered(struct gpu *gpu, bool wanted)
{
    if (!gpu->is_metered)
        gpu->reading_due_s =
            gpu->executor->now_s + gpu->executor->meter_start_s[gpu->index] + METER_S;
    gpu->is_metered = wanted;
}

bool gpu_take_reading(struct gpu *gpu, struct gpu_reading *reading)
{
    const struct executor *executor = gpu->executor;
    if (!gpu->is_metered || executor->now_s < gpu->reading_due_s)
        return false;
    bool is_held = gpu->is_locked || executor->is_locked_by_stranger;
    double percent = executor->strangers_percent[gpu->index];
    double rested_s = is_held ? 0 : executor->now_s - gpu->released_s;
    *reading = (struct gpu_reading){percent >= 0, rested_s < 1 ? 100 : percent, rested_s};
    gpu->reading_due_s = percent >= 0 ? executor->now_s + METER_S : INFINITY;
    return true;
}

/* Lets the script change `child->action`, whose kind and place are set, and logs it. */
static void act(struct child *child, const struct unit *unit)
{
    struct executor *executor = child->workspace->executor;
    struct action *action = &child->action;
    snprintf(action->job, sizeof action->job, "%s", child->workspace->order->job->name);
    action->id = action->code = unit && unit->config ? (int)unit->config[0] : -1;
    action->size = unit ? (int)json_integer(unit->problem.job->problem, "N", 0) : 0;
    action->data_seed = unit ? (int)unit->problem.data_seed : 0;
    action->at_s = executor->now_s;
    action->seconds = USUAL_S[action->kind];
    action->time_ms = 1 + fmax(action->id, 0);
    if (executor->script)
        executor->script(action);
    child->next = ANSWER;
    child->due_s = executor->now_s + action->seconds;
    executor->log = xreallocarray(executor->log, executor->log_count + 1, sizeof *action);
    executor->log[executor->log_count++] = *action;
}

static struct child *start(struct workspace *workspace, struct action action,
                           const struct unit *unit, const struct child_events *events,
                           void *context)
{
    struct executor *executor = workspace->executor;
    struct child *child = xcalloc(1, sizeof *child);
    action.worker = ++executor->started;
    *child = (struct child){
        .workspace = workspace, .events = events, .context = context, .action = action};
    act(child, unit);
    TAILQ_INSERT_TAIL(&executor->children, child, link);
    return child;
}

struct child *child_start_interpreter(struct workspace *workspace,
                                      const struct child_events *events, void *context)
{
    return start(workspace, (struct action){.kind = IMPORT, .gpu = -1}, NULL, events, context);
}

struct child *child_start_compiler(struct workspace *workspace, const struct unit *const *units,
                                   const struct digest *keys, size_t count,
                                   const struct child_events *events, void *context,
                                   struct err *err)
{
    (void)err;
    int compilers = 1;
    const struct child *other;
    TAILQ_FOREACH (other, &workspace->executor->children, link)
        compilers += other->action.kind == COMPILE && !other->action.is_immortal;
    cr_assert_leq(compilers, workspace->executor->most_compilers);
    struct action action = {.kind = COMPILE, .gpu = -1, .more_count = (int)count - 1};
    for (size_t i = 1; i < count; i++) {
        action.more[i - 1] = action.more_codes[i - 1] = (int)units[i]->config[0];
        cr_assert_eq(units[i]->problem.job, units[0]->problem.job);
        cr_assert_str_eq(recipe_for(workspace, units[i]).frame.hex,
                         recipe_for(workspace, units[0]).frame.hex);
        for (size_t j = 0; j < i; j++)
            cr_assert_str_neq(keys[i].hex, keys[j].hex);
    }
    return start(workspace, action, units[0], events, context);
}

struct child *child_start_precompiler(struct workspace *workspace, const struct unit *unit,
                                      const struct child_events *events, void *context)
{
    workspace->executor->wants_header = false;
    return start(workspace, (struct action){.kind = PRECOMPILE, .gpu = -1}, unit, events, context);
}

struct child *child_start_worker(struct workspace *workspace, const struct device *device,
                                 const struct child_events *events, void *context)
{
    int gpu = index_of(device);
    const struct child *other;
    TAILQ_FOREACH (other, &workspace->executor->children, link) {
        cr_assert_not(device->exclusive && other->action.gpu == gpu, "two exclusive contexts");
        cr_assert_not(is_running_on(other, gpu) && other->action.kind == FINAL_ROUND,
                      "a context is made during a round of a final");
    }
    cr_assert(!device->exclusive || workspace->executor->gpus[gpu]->is_locked);
    return start(workspace, (struct action){.kind = CONTEXT, .gpu = gpu}, NULL, events, context);
}

void child_run(struct child *worker, const struct run_request *request)
{
    const struct executor *executor = worker->workspace->executor;
    const struct action last = worker->action;
    static const enum action_kind KINDS[] = {[MODE_PREPARE] = PREPARE,
                                             [MODE_QUICK] = QUICK_RUN,
                                             [MODE_CAREFUL] = FINAL_ROUND,
                                             [MODE_CHECK] = CHECK};
    enum action_kind kind = KINDS[request->mode];
    kind = kind == PREPARE && request->unit->problem.id ? OTHER_PREPARE : kind;
    const struct task *task =
        (const void *)((const char *)request->unit - offsetof(struct task, unit));
    kind = task->purpose == PURPOSE_SENTINEL ? READING : kind;
    cr_assert((request->mode == MODE_PREPARE) == !request->inputs);
    cr_assert(worker->next == NOTHING && !worker->is_spoilt && executor->gpus[last.gpu]->is_locked);
    cr_assert(!request->inputs || request->inputs->gpu == last.gpu);
    cr_assert(request->unit->kind == UNIT_NONE || request->unit->binary);
    const struct child *other;
    TAILQ_FOREACH (other, &executor->children, link) {
        cr_assert_not(is_running_on(other, last.gpu), "two runs at once");
        cr_assert_not(kind == FINAL_ROUND && other->action.gpu == last.gpu &&
                          other->next != NOTHING,
                      "a context comes or goes during a round of a final");
    }
    worker->action = (struct action){.kind = kind,
                                     .gpu = last.gpu,
                                     .worker = last.worker,
                                     .runs = last.runs + 1,
                                     .reference = request->inputs ? request->inputs->reference : -1,
                                     .is_diagnosis = request->is_diagnosis,
                                     .narrow_sms = request->narrow_sms};
    act(worker, request->unit);
    cr_assert(!executor->key_of || worker->action.id < 0 ||
                  executor->key_of(request->unit->binary->id) ==
                      executor->key_of(worker->action.id),
              "a config runs another's binary");
    bool is_next_round =
        last.id == worker->action.id &&
        (kind == READING ? last.kind == kind
                         : kind >= FINAL_ROUND && (last.kind == FINAL_ROUND || last.kind == CHECK));
    bool is_reuse = kind == QUICK_RUN && last.kind == kind && worker->workspace->order->reuse;
    bool is_next_problem = kind == QUICK_RUN && last.kind == kind && last.id == worker->action.id &&
                           last.size != worker->action.size;
    cr_assert(!last.runs || is_next_round || is_next_problem || is_reuse,
              "a process runs a second config");
}

static void send_away(struct child *child)
{
    if (child->next > ANSWER || (child->action.is_immortal && child->is_spoilt))
        return;
    child->next = child->action.is_immortal ? STUCK : GONE;
    child->due_s = child->workspace->executor->now_s + (child->next == STUCK ? STUCK_S : EXIT_S);
}

void child_dismiss(struct child *child)
{
    cr_assert_neq(child->next, ANSWER, "a busy child is not killed");
    send_away(child);
}

void child_kill(struct child *child)
{
    send_away(child);
}

static struct attempt attempt_of(const struct child *child)
{
    struct executor *executor = child->workspace->executor;
    const struct action *action = &child->action;
    struct attempt attempt = {.blame = action->blame};
    if (action->blame == BLAME_MACHINE || action->blame == BLAME_JOB) {
        err_set(&attempt.error, action->blame == BLAME_JOB ? ERR_INPUT : ERR_MACHINE,
                "scripted trouble");
        return attempt;
    }
    bool is_ok = action->outcome == OUTCOME_OK;
    struct result *result = &attempt.result;
    *result = result_of(action->outcome, is_ok ? NULL : "scripted failure");
    result->is_general = action->is_general;
    attempt.needs_diagnosis = action->needs_diagnosis;
    attempt.narrow_s = action->narrow_s;
    attempt.ended_narrow = action->ended_narrow;
    if (action->kind == COMPILE) {
        attempt.compile_s = action->seconds;
        attempt.peak_bytes = action->peak_bytes;
        for (int i = 0; is_ok && i <= action->more_count; i++)
            attempt.binaries[i] =
                binary_share(&(struct binary){executor, i ? action->more[i - 1] : action->id,
                                              i ? action->more_codes[i - 1] : action->code});
        return attempt;
    }
    result->run = (struct run_facts){.pid = action->worker,
                                     .device = "GPU",
                                     .is_first_run = action->runs == 1,
                                     .slot_start_s = action->at_s,
                                     .slot_end_s = executor->now_s};
    result->has_gaps = action->has_gaps;
    result->fills_gaps = action->fills_gaps;
    if (is_ok && (action->kind == PREPARE || action->kind == OTHER_PREPARE)) {
        struct inputs inputs = {executor, action->gpu, action->id};
        attempt.inputs = scripted_allocate(executor, &inputs, sizeof inputs);
    } else if (is_ok && action->kind != CHECK) {
        double ms = action->time_ms,
               samples[] = {ms - action->spread_ms, ms, ms + action->spread_ms};
        result->time_ms = ms;
        result->samples_ms = xmemdup(samples, sizeof samples);
        result->sample_count = COUNT_OF(samples);
        result->suspect = action->is_suspect ? xstrdup("a scripted stranger") : NULL;
    }
    return attempt;
}

static void answer(struct child *child)
{
    const struct action *action = &child->action;
    child->next = NOTHING;
    if (action->kind == COMPILE || action->kind == PRECOMPILE || action->dies)
        send_away(child);
    if ((action->kind == IMPORT || action->kind == CONTEXT) && action->blame == BLAME_CONFIG) {
        child->events->on_ready(child->context);
        return;
    }
    struct attempt attempt = attempt_of(child);
    child->is_spoilt = !action->is_immortal && (action->blame || action->outcome != OUTCOME_OK);
    child->events->on_attempt(child->context, &attempt);
}

static void deliver(struct executor *executor, struct child *child)
{
    if (child->next == ANSWER) {
        answer(child);
    } else if (child->next == STUCK) {
        child->next = NOTHING;
        child->is_spoilt = true;
        child->events->on_stuck(child->context);
    } else {
        TAILQ_REMOVE(&executor->children, child, link);
        child->events->on_gone(child->context);
        free(child);
    }
}

bool scripted_step(struct executor *executor)
{
    struct child *child, *first = NULL;
    TAILQ_FOREACH (child, &executor->children, link)
        if (child->next != NOTHING && (!first || child->due_s < first->due_s))
            first = child;
    struct offload *offload = TAILQ_FIRST(&executor->offloads);
    double due_s = fmin(first ? first->due_s : INFINITY, offload ? offload->due_s : INFINITY);
    bool pass_is_late =
        executor->shuffle && due_s < executor->now_s + 1 && rng_below(executor->shuffle, 3) == 0;
    if (executor->is_woken && !pass_is_late) {
        executor->is_woken = false;
        executor->alarm_s = INFINITY;
        executor->on_pass(executor->now_s);
        return true;
    }
    if (isinf(due_s) && isinf(executor->alarm_s))
        return false;
    executor->now_s = fmax(executor->now_s, fmin(due_s, executor->alarm_s));
    executor->is_woken = true;
    if (due_s > executor->now_s) {
        executor->alarm_s = INFINITY;
    } else if (offload && offload->due_s == due_s) {
        TAILQ_REMOVE(&executor->offloads, offload, link);
        offload->on_done(offload->context);
        free(offload);
    } else if (first) {
        deliver(executor, first);
    }
    return true;
}

int scripted_workers(const struct executor *executor)
{
    int count = 0;
    const struct child *child;
    TAILQ_FOREACH (child, &executor->children, link)
        count += child->action.gpu >= 0 && child->next <= ANSWER;
    return count;
}

void scripted_kill_idle_worker(struct executor *executor, int nth)
{
    struct child *child;
    TAILQ_FOREACH (child, &executor->children, link)
        if (child->action.gpu >= 0 && nth-- == 0)
            break;
    if (!child || child->next != NOTHING || child->is_spoilt)
        return;
    /* As in runner.c, only a finalist can be blamed for a death between runs. */
    child->action.blame = child->action.kind == FINAL_ROUND ? BLAME_UNCLEAR : BLAME_MACHINE;
    child->action.outcome = OUTCOME_CRASH;
    child->action.dies = true;
    answer(child);
    executor->is_woken = true;
}
