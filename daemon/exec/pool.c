#include "daemon/exec/pool.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_REUSES = 1000
};
/* After a fault, a worker with more of the GPU's memory than this must be gone before the next. */
static const double SMALL_SHARE = 0.125;

struct worker {
    TAILQ_ENTRY(worker) link;
    struct pool *pool;
    struct child *child;
    enum {
        WORKER_STARTING,
        WORKER_IDLE,
        WORKER_BUSY,
        WORKER_LEAVING
    } state;
    struct task *task;
    int runs;
    struct digest
        candidate; /* the only config that it may go on with, as a task names it; or empty */
    bool holds_slot, is_stuck;
};

struct prepared {
    struct problem problem;
    struct inputs *inputs;
};

void pool_init(struct pool *pool, struct work *work, const struct device *device, int index)
{
    *pool = (struct pool){.work = work, .device = device, .index = index};
    TAILQ_INIT(&pool->workers);
}

static void move_workers(struct pool *from, struct pool *to)
{
    struct worker *worker;
    TAILQ_FOREACH (worker, &from->workers, link)
        worker->pool = to;
    TAILQ_CONCAT(&to->workers, &from->workers, link);
    to->device = from->device;
}

void pool_swap_devices(struct pool *a, struct pool *b)
{
    assert(!a->prepared_count && !b->prepared_count);
    struct pool spare;
    pool_init(&spare, a->work, NULL, 0);
    move_workers(a, &spare);
    move_workers(b, a);
    move_workers(&spare, b);
}

const struct task *work_support(const struct work *work, enum unit_kind kind, const struct job *job)
{
    const struct task *task;
    TAILQ_FOREACH (task, &work->tasks, link)
        if (task->unit.kind == kind && (kind == UNIT_SUPPORT || task->unit.problem.job == job))
            return task;
    return NULL;
}

static const struct binary *support_binary(const struct pool *pool, enum unit_kind kind,
                                           const struct task *task)
{
    const struct task *support = work_support(pool->work, kind, task->unit.problem.job);
    return support ? support->unit.binary : NULL;
}

static bool awaits_support(const struct pool *pool, const struct task *task)
{
    const struct job *job = task->unit.problem.job;
    return (job->language->has_device_code && !support_binary(pool, UNIT_SUPPORT, task)) ||
           (job_compiles_checker(job) && !support_binary(pool, UNIT_CHECKER, task));
}

static bool is_same_problem(const struct problem *a, const struct problem *b)
{
    return a->id == b->id && a->member == b->member;
}

static const struct inputs *inputs_for(const struct pool *pool, const struct problem *problem)
{
    for (size_t i = 0; i < pool->prepared_count; i++)
        if (is_same_problem(&pool->prepared[i].problem, problem))
            return pool->prepared[i].inputs;
    return NULL;
}

void pool_drop_problem(struct pool *pool, const struct problem *problem)
{
    for (size_t i = 0; i < pool->prepared_count; i++)
        if (is_same_problem(&pool->prepared[i].problem, problem)) {
            inputs_free(pool->prepared[i].inputs);
            pool->prepared[i] = pool->prepared[--pool->prepared_count];
        }
}

void pool_drop_member(struct pool *pool, size_t member)
{
    for (size_t i = pool->prepared_count; i-- > 0;) {
        struct problem problem = pool->prepared[i].problem;
        if (problem.member == member)
            pool_drop_problem(pool, &problem);
    }
}

bool pool_has_inputs(const struct pool *pool, const struct problem *problem)
{
    return inputs_for(pool, problem) != NULL;
}

static void keep_inputs(struct pool *pool, const struct problem *problem, struct inputs *inputs)
{
    assert(!pool_has_inputs(pool, problem));
    pool->prepared =
        xreallocarray(pool->prepared, pool->prepared_count + 1, sizeof *pool->prepared);
    pool->prepared[pool->prepared_count++] = (struct prepared){*problem, inputs};
}

void pool_drop_inputs(struct pool *pool)
{
    while (pool->prepared_count)
        inputs_free(pool->prepared[--pool->prepared_count].inputs);
    free(pool->prepared);
    pool->prepared = NULL;
}

void pool_count(const struct pool *pool, struct census *census)
{
    const struct worker *worker;
    TAILQ_FOREACH (worker, &pool->workers, link) {
        census->all++;
        census->starting += worker->state == WORKER_STARTING;
        census->spare += worker->state <= WORKER_IDLE && !worker->runs && !worker->task;
        census->leaving += worker->state == WORKER_LEAVING;
        census->stuck += worker->is_stuck;
        census->holding_slot += worker->holds_slot;
    }
}

/* An idle worker without a task that has run something, or one that has not; or NULL. */
static struct worker *idle_worker(const struct pool *pool, bool used)
{
    struct worker *worker;
    TAILQ_FOREACH (worker, &pool->workers, link)
        if (worker->state == WORKER_IDLE && !worker->task && (worker->runs > 0) == used)
            return worker;
    return NULL;
}

static void bind_worker(struct worker *worker, struct task *task)
{
    worker->task = task;
    task->worker = worker;
}

static void unbind_worker(struct worker *worker)
{
    if (worker->task)
        worker->task->worker = NULL;
    worker->task = NULL;
}

void pool_release_worker(struct worker *worker)
{
    unbind_worker(worker);
    if (worker->state == WORKER_IDLE)
        child_dismiss(worker->child);
    else if (worker->state != WORKER_LEAVING)
        child_kill(worker->child);
    worker->state = WORKER_LEAVING;
}

void pool_kill_workers(struct pool *pool)
{
    struct worker *worker;
    TAILQ_FOREACH (worker, &pool->workers, link) {
        pool_release_worker(worker);
        child_kill(worker->child);
    }
}

static bool reuses_workers(const struct pool *pool)
{
    /* An exclusive device has room for one context, which must pass between jobs. */
    return pool->work->order->reuse && !pool->device->exclusive;
}

static bool is_worth_keeping(const struct worker *worker, const struct task *task)
{
    const struct pool *pool = worker->pool;
    if (!task_may_share_worker(task) || task->is_diagnosing || worker->runs >= MAX_REUSES)
        return false;
    if (reuses_workers(pool))
        return !idle_worker(pool, true);
    return *task->candidate.hex && !pool->device->exclusive;
}

static bool may_go_on_with(const struct worker *worker, const struct task *task)
{
    return worker->state == WORKER_IDLE && !worker->task && worker->runs &&
           task_may_share_worker(task) && !task->needs_fresh_worker &&
           (!*worker->candidate.hex || !strcmp(worker->candidate.hex, task->candidate.hex));
}

/* Those that wait for their config's next problem, if it has none or too many wait for a compile.
 */
static void release_stranded_workers(struct pool *pool)
{
    int waiting = 0;
    struct worker *worker;
    TAILQ_FOREACH (worker, &pool->workers, link) {
        if (worker->state != WORKER_IDLE || worker->task || !*worker->candidate.hex)
            continue;
        const struct task *task;
        TAILQ_FOREACH (task, &pool->work->tasks, link)
            if (task->state < TASK_RUNNING && may_go_on_with(worker, task))
                break;
        if (!task || ++waiting > 2 * pool->work->contexts_ahead)
            pool_release_worker(worker);
    }
}

static bool keeps_worker(const struct pool *pool, const struct task *task)
{
    return task->purpose == PURPOSE_FINAL ||
           (task->purpose == PURPOSE_SENTINEL && !pool->device->exclusive);
}

/* Host code may go on running until it is reaped, and a large job's memory is missed till then. */
static bool is_harmless_after_fault(const struct pool *pool)
{
    const struct work *work = pool->work;
    return !job_runs_host_code(work->order->job) &&
           work->memory_bytes <= SMALL_SHARE * (double)pool->device->memory_bytes;
}

static void on_attempt(void *context, struct attempt *attempt)
{
    struct worker *worker = context;
    struct pool *pool = worker->pool;
    struct task *task = worker->task;
    if (!task) {
        assert(attempt->blame == BLAME_MACHINE || attempt->blame == BLAME_JOB);
        trouble_judge(&pool->work->trouble, STAGE_RUN, attempt);
        pool_release_worker(worker);
        return;
    }
    /* Without a result that stands, good or bad, the process may still be at work. */
    bool is_over = attempt->blame == BLAME_CONFIG;
    bool is_ok = is_over && attempt->result.outcome == OUTCOME_OK;
    if (is_ok && task_prepares(task) && task->purpose != PURPOSE_HEALTH_PREPARE &&
        !task->is_diagnosing)
        keep_inputs(pool, &task->unit.problem, attempt->inputs);
    else
        inputs_free(attempt->inputs);
    if (is_ok || (is_over && is_harmless_after_fault(pool)))
        worker->holds_slot = false;

    bool is_reusable = is_ok && is_worth_keeping(worker, task);
    if (is_over)
        worker->state = WORKER_IDLE;
    if (is_reusable && !reuses_workers(pool))
        worker->candidate = task->candidate;
    if (is_reusable)
        unbind_worker(worker);
    else if (!is_ok || !keeps_worker(pool, task))
        pool_release_worker(worker);
    narrowing_note(&pool->work->narrowing, attempt);
    task_settle_run(task, attempt, pool->index, &pool->work->trouble);
}

static void on_ready(void *context)
{
    struct worker *worker = context;
    assert(worker->state == WORKER_STARTING);
    worker->state = WORKER_IDLE;
}

static void on_stuck(void *context)
{
    struct worker *worker = context;
    worker->is_stuck = true;
}

static void on_gone(void *context)
{
    struct worker *worker = context;
    assert(worker->state == WORKER_LEAVING && !worker->task);
    TAILQ_REMOVE(&worker->pool->workers, worker, link);
    free(worker);
}

void pool_start_worker(struct pool *pool)
{
    static const struct child_events EVENTS = {on_ready, on_attempt, on_stuck, on_gone};
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->pool = pool;
    worker->child = child_start_worker(pool->work->workspace, pool->device, &EVENTS, worker);
    TAILQ_INSERT_TAIL(&pool->workers, worker, link);
}

static bool is_finalist_of(const struct pool *pool, const struct task *task)
{
    return task->purpose == PURPOSE_FINAL && task->device == pool->index;
}

/* Now or later, and on this device or another that it may use. */
static bool will_need_worker(const struct pool *pool, const struct task *task)
{
    return task->purpose != PURPOSE_SUPPORT && task->state < TASK_DONE && !task->worker &&
           (task->device == ANY_DEVICE ? pool->access != POOL_SHUNNED
                                       : task->device == pool->index);
}

static bool lacks_only_worker(const struct pool *pool, const struct task *task)
{
    return will_need_worker(pool, task) && task->state == TASK_COMPILED &&
           (task->is_queued || task->purpose == PURPOSE_FINAL) && !awaits_support(pool, task) &&
           (task_prepares(task) || pool_has_inputs(pool, &task->unit.problem));
}

bool pool_has_finalists(const struct pool *pool)
{
    const struct task *task;
    TAILQ_FOREACH (task, &pool->work->tasks, link)
        if (is_finalist_of(pool, task))
            return pool->access != POOL_CLOSED;
    return false;
}

bool pool_is_lined_up(const struct pool *pool)
{
    const struct task *task;
    TAILQ_FOREACH (task, &pool->work->tasks, link)
        if (is_finalist_of(pool, task) && !task->worker)
            return false;
    return pool_has_finalists(pool);
}

/* How many spare workers it should have. */
static int demand(const struct pool *pool)
{
    bool is_exclusive = pool->device->exclusive;
    int tasks = 0;
    const struct task *task;
    TAILQ_FOREACH (task, &pool->work->tasks, link)
        tasks += is_exclusive ? lacks_only_worker(pool, task) : will_need_worker(pool, task);
    if (is_exclusive)
        return tasks > 0;
    if (pool_has_finalists(pool))
        return tasks;
    int most = reuses_workers(pool) ? 1 : pool->work->contexts_ahead;
    return tasks + pool->foreseen_tasks < most ? tasks + pool->foreseen_tasks : most;
}

bool pool_wants_worker(const struct pool *pool)
{
    struct census census = {0};
    pool_count(pool, &census);
    return pool->access != POOL_CLOSED && census.spare < demand(pool);
}

static void vacate(struct pool *pool)
{
    struct census census = {0};
    pool_count(pool, &census);
    struct worker *worker;
    TAILQ_FOREACH (worker, &pool->workers, link)
        if (!census.holding_slot)
            pool_release_worker(worker);
}

void pool_advance(struct pool *pool)
{
    struct worker *worker;
    struct task *task;
    if (pool->access == POOL_CLOSED) {
        vacate(pool);
        return;
    }
    release_stranded_workers(pool);
    TAILQ_FOREACH (task, &pool->work->tasks, link) {
        if (task->purpose != PURPOSE_FINAL)
            continue;
        /* The search is over, on every device, and nothing else runs in a used worker. */
        if ((worker = idle_worker(pool, true)))
            pool_release_worker(worker);
        if (lacks_only_worker(pool, task) && (worker = idle_worker(pool, false))) {
            bind_worker(worker, task);
            executor_wake(pool->work->executor);
        }
    }
    bool keeps_spares = !pool->device->exclusive && pool->access != POOL_SHUNNED;
    if (!keeps_spares && !demand(pool) && (worker = idle_worker(pool, false)))
        pool_release_worker(worker);
}

static struct worker *worker_for(const struct pool *pool, const struct task *task)
{
    if (task->worker || task->purpose == PURPOSE_FINAL)
        return task->worker;
    struct worker *used;
    TAILQ_FOREACH (used, &pool->workers, link)
        if (may_go_on_with(used, task))
            return used;
    return idle_worker(pool, false);
}

struct task *pool_next_run(const struct pool *pool, bool finalists_may_run)
{
    if (pool->access == POOL_WARMING || pool->access == POOL_CLOSED)
        return NULL;
    struct task *task;
    TAILQ_FOREACH (task, &pool->work->tasks, link)
        if (task->worker && task->worker->pool == pool && task->is_queued &&
            task->state == TASK_COMPILED && (finalists_may_run || task->purpose != PURPOSE_FINAL))
            return task;
    TAILQ_FOREACH (task, &pool->work->tasks, link)
        if (lacks_only_worker(pool, task) && worker_for(pool, task))
            return task;
    return NULL;
}

void pool_run(struct pool *pool, struct task *task)
{
    struct worker *worker = worker_for(pool, task);
    assert(worker->state == WORKER_IDLE && task->state == TASK_COMPILED && task->is_queued);
    bind_worker(worker, task);
    worker->state = WORKER_BUSY;
    worker->holds_slot = true;
    worker->runs++;
    task->state = TASK_RUNNING;
    bool may_be_cut_short = task_mode(task) == MODE_QUICK && task->purpose != PURPOSE_SENTINEL;
    struct run_request request = {
        .unit = &task->unit,
        .mode = task_mode(task),
        .support = support_binary(pool, UNIT_SUPPORT, task),
        .checker = support_binary(pool, UNIT_CHECKER, task),
        .inputs = task_prepares(task) ? NULL : inputs_for(pool, &task->unit.problem),
        .is_diagnosis = task->is_diagnosing,
        .narrow_sms = task_may_run_narrow(task)
                          ? narrowing_sms(&pool->work->narrowing, pool->device, task->best_ms)
                          : 0,
        .best_ms = may_be_cut_short ? task->best_ms : INFINITY,
    };
    child_run(worker->child, &request);
}

void pool_assert_invariants(const struct pool *pool)
{
    const struct worker *worker;
    TAILQ_FOREACH (worker, &pool->workers, link) {
        const struct task *task = worker->task;
        bool is_busy = worker->state == WORKER_BUSY;
        assert(!task || task->worker == worker);
        assert(is_busy == (task && task->state == TASK_RUNNING));
        assert(!task || is_busy || (worker->state == WORKER_IDLE && keeps_worker(pool, task)));
        assert(worker->state == WORKER_LEAVING || worker->holds_slot == is_busy);
    }
}
