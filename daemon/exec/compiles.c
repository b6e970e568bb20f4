#include "daemon/exec/compiles.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

/* nvcc takes 2 to 4 GB for CUTLASS. The other compilers are far smaller, and report nothing. */
static const double NVCC_BYTES = 3e9, OTHER_BYTES = 256e6;
static const double PEAK_MARGIN = 1.25, GROWTH_PER_BINARY = 0.25;

/* A compiler's process, which may outlive its tasks. */
struct compilation {
    LIST_ENTRY(compilation) link;
    struct compiles *compiles;
    struct child *child;
    struct digest keys[MAX_BATCH_SIZE]; /* of the binaries that it makes */
    size_t size;
    int tasks; /* that wait for it; 0 once it has answered or been killed */
    bool is_of_configs, uses_nvcc, is_stuck;
    double started_s;
};

/* A config comes back with the same key at each problem of a workload. */
struct failed_compile {
    SLIST_ENTRY(failed_compile) link;
    struct digest key;
    struct result result;
};

void compiles_clear(struct compiles *compiles)
{
    for (struct failed_compile *failed = SLIST_FIRST(&compiles->failures), *next; failed;
         failed = next) {
        next = SLIST_NEXT(failed, link);
        result_clear(&failed->result);
        free(failed);
    }
}

static void remember_failure(struct compiles *compiles, const struct task *task)
{
    if (!task->unit.problem.member || task->state != TASK_DONE || task->unit.binary ||
        task->is_optional)
        return;
    struct failed_compile *failed = xcalloc(1, sizeof *failed);
    *failed =
        (struct failed_compile){.key = task->recipe.key, .result = result_copy(&task->result)};
    SLIST_INSERT_HEAD(&compiles->failures, failed, link);
}

void compiles_init(struct compiles *compiles, struct work *work)
{
    *compiles = (struct compiles){.work = work};
    LIST_INIT(&compiles->processes);
}

static const struct recipe *recipe_of(const struct compiles *compiles, struct task *task)
{
    if (!task->has_recipe)
        task->recipe = recipe_for(compiles->work->workspace, &task->unit);
    task->has_recipe = true;
    return &task->recipe;
}

static bool are_same(const struct digest *a, const struct digest *b)
{
    return *a->hex && !strcmp(a->hex, b->hex);
}

/* `count` if it is not among them. */
static size_t place_of(const struct digest *key, const struct digest *keys, size_t count)
{
    size_t place = 0;
    while (place < count && !are_same(key, &keys[place]))
        place++;
    return place;
}

static void join(struct compilation *compilation, struct task *task, size_t place)
{
    task->compilation = compilation;
    task->place_in_batch = place;
    task->state = TASK_COMPILING;
    task->compile_started_s = compilation->started_s;
    compilation->tasks++;
}

static void part(struct task *task)
{
    task->compilation->tasks--;
    task->compilation = NULL;
}

void compiles_leave(struct task *task)
{
    if (task->compilation->tasks == 1)
        child_kill(task->compilation->child);
    part(task);
}

static void join_if_under_way(struct compiles *compiles, struct task *task)
{
    struct compilation *compilation;
    LIST_FOREACH (compilation, &compiles->processes, link) {
        const struct digest *key = &recipe_of(compiles, task)->key;
        size_t place = place_of(key, compilation->keys, compilation->size);
        if (!compilation->tasks || place == compilation->size)
            continue;
        task->is_passenger = true;
        if (task_refuse_if_over_limit(task))
            executor_wake(compiles->work->executor);
        else
            join(compilation, task, place);
        return;
    }
}

void compiles_advance(struct compiles *compiles)
{
    if (compiles->precompiler && TAILQ_EMPTY(&compiles->work->tasks)) {
        child_kill(compiles->precompiler->child);
        compiles->precompiler = NULL;
    }
    struct task *task;
    TAILQ_FOREACH (task, &compiles->work->tasks, link)
        if (task->state == TASK_NEW)
            join_if_under_way(compiles, task);
}

static void end_job_if_support_failed(struct work *work, const struct task *task)
{
    if (task->purpose != PURPOSE_SUPPORT || task->state != TASK_DONE)
        return;
    bool is_checker = task->unit.kind == UNIT_CHECKER;
    char *what = xasprintf(is_checker ? "checker: it does not compile: %s"
                                      : "the CUDA back end's own kernels do not compile: %s",
                           result_detail(&task->result));
    trouble_end_job(&work->trouble, is_checker ? ERR_INPUT : ERR_MACHINE, what);
    free(what);
}

/* A failure may have cut the compile short, so it says nothing of the memory that others need. */
static void learn(const struct compilation *compilation, const struct attempt *attempt, bool is_ok)
{
    struct compiles *compiles = compilation->compiles;
    bool is_own_failure = !is_ok && compilation->size == 1 && attempt->blame == BLAME_CONFIG;
    if (!compilation->is_of_configs)
        return;
    compiles->settled += is_ok ? compilation->size : is_own_failure;
    compiles->failed += is_own_failure;
    if (!is_ok || attempt->peak_bytes <= 0)
        return;
    compiles->peak_bytes = fmax(compiles->peak_bytes, attempt->peak_bytes);
    if (compilation->size > compiles->peak_batch_size)
        compiles->peak_batch_size = compilation->size;
}

static void on_compiled(void *context, struct attempt *attempt)
{
    struct compilation *compilation = context;
    struct work *work = compilation->compiles->work;
    bool is_ok = attempt->blame == BLAME_CONFIG && attempt->result.outcome == OUTCOME_OK;
    bool is_charged[MAX_BATCH_SIZE] = {false};
    learn(compilation, attempt, is_ok);
    struct task *task;
    TAILQ_FOREACH (task, &work->tasks, link) {
        if (task->compilation != compilation)
            continue;
        part(task);
        if (!is_ok && compilation->size > 1) {
            task->state = TASK_NEW;
            task->batch_limit = compilation->size / 2;
            continue;
        }
        /* To all but one of its tasks, a binary costs as little as one from the cache. */
        task->compile_s = is_charged[task->place_in_batch] ? 0 : attempt->compile_s;
        is_charged[task->place_in_batch] = true;
        task_settle_compile(task, attempt, &work->trouble);
        end_job_if_support_failed(work, task);
        remember_failure(compilation->compiles, task);
    }
    assert(!compilation->tasks);
    for (size_t i = 0; i < compilation->size; i++)
        binary_free(attempt->binaries[i]);
    result_clear(&attempt->result);
}

static void on_stuck(void *context)
{
    struct compilation *compilation = context;
    compilation->is_stuck = true;
    if (compilation->tasks)
        trouble_give_up(&compilation->compiles->work->trouble, STAGE_COMPILE,
                        "a compiler cannot be killed");
}

static void on_gone(void *context)
{
    struct compilation *compilation = context;
    assert(!compilation->tasks);
    LIST_REMOVE(compilation, link);
    free(compilation);
}

static bool uses_nvcc(const struct task *task)
{
    return task->unit.kind != UNIT_CHECKER && task->unit.plan && task->unit.plan->uses_nvcc;
}

static void start_compiler(struct compiles *compiles, struct task *const *tasks, size_t count)
{
    static const struct child_events EVENTS = {NULL, on_compiled, on_stuck, on_gone};
    struct work *work = compiles->work;
    struct compilation *compilation = xcalloc(1, sizeof *compilation);
    *compilation = (struct compilation){.compiles = compiles,
                                        .size = count,
                                        .is_of_configs = tasks[0]->unit.kind == UNIT_CONFIG,
                                        .uses_nvcc = uses_nvcc(tasks[0]),
                                        .started_s = executor_now_s(work->executor)};
    const struct unit *units[MAX_BATCH_SIZE];
    for (size_t i = 0; i < count; i++) {
        units[i] = &tasks[i]->unit;
        compilation->keys[i] = tasks[i]->recipe.key;
    }
    struct err err;
    compilation->child = child_start_compiler(work->workspace, units, compilation->keys, count,
                                              &EVENTS, compilation, &err);
    if (!compilation->child) {
        trouble_note(&work->trouble, STAGE_COMPILE, err.msg);
        free(compilation);
        return;
    }
    LIST_INSERT_HEAD(&compiles->processes, compilation, link);
    for (size_t i = 0; i < count; i++) {
        tasks[i]->is_passenger = false;
        join(compilation, tasks[i], i);
    }
    compiles_advance(compiles);
}

/* However it went, the configs can be compiled. */
static void on_precompiled(void *context, struct attempt *attempt)
{
    struct compilation *compilation = context;
    compilation->compiles->precompiler = NULL;
    result_clear(&attempt->result);
}

static void on_precompiler_stuck(void *context)
{
    struct compilation *compilation = context;
    compilation->is_stuck = true;
    compilation->compiles->precompiler = NULL;
}

static void start_precompiler(struct compiles *compiles, const struct task *task)
{
    static const struct child_events EVENTS = {NULL, on_precompiled, on_precompiler_stuck, on_gone};
    struct compilation *compilation = xcalloc(1, sizeof *compilation);
    compilation->compiles = compiles;
    compilation->child =
        child_start_precompiler(compiles->work->workspace, &task->unit, &EVENTS, compilation);
    LIST_INSERT_HEAD(&compiles->processes, compilation, link);
    compiles->precompiler = compilation;
}

/* Everything waits for the reference, which is sooner done without. */
static bool would_wait_for_header(const struct task *task)
{
    return task->unit.kind == UNIT_CONFIG && task->purpose != PURPOSE_REFERENCE;
}

static struct task *first_waiting(const struct compiles *compiles)
{
    struct task *task;
    TAILQ_FOREACH (task, &compiles->work->tasks, link)
        if (task->state == TASK_NEW && !(compiles->precompiler && would_wait_for_header(task)))
            return task;
    return NULL;
}

bool compiles_have_waiting(const struct compiles *compiles)
{
    return first_waiting(compiles) != NULL;
}

bool compiles_needs_compiler(const struct compiles *compiles, struct task *task)
{
    if (task_refuse_if_over_limit(task))
        return false;
    const struct digest *key = &recipe_of(compiles, task)->key;
    const struct failed_compile *failed;
    SLIST_FOREACH (failed, &compiles->failures, link)
        if (are_same(key, &failed->key)) {
            task_fail_to_compile(task, &failed->result);
            return false;
        }
    struct binary *cached = *key->hex ? binary_from_cache(compiles->work->workspace, key) : NULL;
    if (cached)
        task_set_binary(task, cached);
    return !cached;
}

/* The more configs fail to compile, the likelier it is that a batch is spent in vain. */
static size_t size_worth_risking(const struct compiles *compiles)
{
    size_t size = MAX_BATCH_SIZE;
    while (size > 1 && 2 * size * compiles->failed > compiles->settled + 2 * (size_t)MAX_BATCH_SIZE)
        size /= 2;
    return size;
}

size_t compiles_batch_size(const struct compiles *compiles)
{
    return workspace_has_batches(compiles->work->workspace) ? size_worth_risking(compiles) : 1;
}

/* Everything waits for the reference, so it goes alone. */
static bool may_be_batched(const struct task *task)
{
    return *task->recipe.frame.hex && task->batch_limit > 1 && task->purpose != PURPOSE_REFERENCE;
}

/* Those of a batch that failed are kept from the others, which they might take with them. */
static bool are_companions(const struct task *a, const struct task *b)
{
    return may_be_batched(b) && a->unit.problem.job == b->unit.problem.job &&
           are_same(&a->recipe.frame, &b->recipe.frame) && a->batch_limit == b->batch_limit;
}

/* Fills `batch`, whose first task is set, and returns its size. */
static size_t gather(const struct compiles *compiles, struct task **batch, size_t room)
{
    struct digest *keys = NULL;
    size_t waiting = 0, size = 1;
    struct task *task;
    TAILQ_FOREACH (task, &compiles->work->tasks, link) {
        if (task->state != TASK_NEW ||
            place_of(&recipe_of(compiles, task)->key, keys, waiting) < waiting ||
            (task != batch[0] && !compiles_needs_compiler(compiles, task)))
            continue;
        keys = xreallocarray(keys, waiting + 1, sizeof *keys);
        keys[waiting++] = task->recipe.key;
        if (task != batch[0] && size < batch[0]->batch_limit && are_companions(batch[0], task))
            batch[size++] = task;
    }
    free(keys);
    size_t share = (waiting + room - 1) / room, most = size_worth_risking(compiles);
    size = share < size ? share : size;
    return most < size ? most : size;
}

void compiles_start(struct compiles *compiles, int room)
{
    struct task *batch[MAX_BATCH_SIZE] = {first_waiting(compiles)};
    assert(batch[0] && room > 0);
    executor_wake(compiles->work->executor);
    if (!compiles_needs_compiler(compiles, batch[0]))
        return;
    if (would_wait_for_header(batch[0]) &&
        workspace_wants_header(compiles->work->workspace, &batch[0]->unit))
        start_precompiler(compiles, batch[0]);
    else
        start_compiler(compiles, batch,
                       may_be_batched(batch[0]) ? gather(compiles, batch, (size_t)room) : 1);
}

/* A reference may include other headers than the configs do, so it teaches and learns nothing. */
static double expected_bytes(const struct compiles *compiles, bool is_nvcc, bool is_of_configs,
                             size_t size)
{
    if (!is_nvcc)
        return OTHER_BYTES;
    if (!is_of_configs || !compiles->peak_bytes)
        return NVCC_BYTES;
    double unmeasured = fmax(0, (double)size - (double)compiles->peak_batch_size);
    return compiles->peak_bytes * PEAK_MARGIN * (1 + GROWTH_PER_BINARY * unmeasured);
}

double compiles_next_bytes(const struct compiles *compiles)
{
    const struct task *task = first_waiting(compiles);
    return expected_bytes(compiles, uses_nvcc(task), task->unit.kind == UNIT_CONFIG,
                          compiles_batch_size(compiles));
}

void compiles_count(const struct compiles *compiles, struct load *load)
{
    const struct compilation *each;
    LIST_FOREACH (each, &compiles->processes, link) {
        if (each->is_stuck)
            continue;
        load->cores++;
        load->bytes += expected_bytes(compiles, each->uses_nvcc, each->is_of_configs, each->size);
    }
}

bool compiles_have_processes(const struct compiles *compiles)
{
    return !LIST_EMPTY(&compiles->processes);
}

void compiles_assert_invariants(const struct compiles *compiles)
{
    int waiting = 0;
    const struct compilation *compilation;
    LIST_FOREACH (compilation, &compiles->processes, link)
        waiting += compilation->tasks;
    const struct task *task;
    TAILQ_FOREACH (task, &compiles->work->tasks, link) {
        compilation = task->compilation;
        assert((task->state == TASK_COMPILING) == (compilation != NULL));
        assert(!compilation ||
               (task->place_in_batch < compilation->size &&
                !strcmp(task->recipe.key.hex, compilation->keys[task->place_in_batch].hex)));
        waiting -= compilation != NULL;
    }
    assert(!waiting);
}
