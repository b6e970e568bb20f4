#include "daemon/exec/task.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/exec/narrowing.h"

enum {
    MAX_MACHINE_FAILURES = 6,
    /* How often a failure that may be the machine's is tried again before it is the config's. */
    UNCLEAR_COMPILE_RETRIES = 1,
    UNCLEAR_RUN_RETRIES = 2
};

static struct task *new_with(struct unit unit, enum purpose purpose)
{
    struct task *task = xcalloc(1, sizeof *task);
    *task = (struct task){.unit = unit,
                          .purpose = purpose,
                          .best_ms = INFINITY,
                          .device = ANY_DEVICE,
                          .batch_limit = MAX_BATCH_SIZE,
                          .state = unit.kind == UNIT_NONE ? TASK_COMPILED : TASK_NEW};
    return task;
}

struct task *task_new(const struct problem *problem, const uint32_t *config, struct err *err)
{
    const struct job *job = problem->job;
    struct unit unit = {.kind = UNIT_NONE, .problem = *problem};
    if (config || job->reference.kind == REFERENCE_KERNEL) {
        unit.kind = config ? UNIT_CONFIG : UNIT_REFERENCE;
        unit.plan = config ? plan_new(job, config, err) : plan_new_reference(job, err);
        if (!unit.plan)
            return NULL;
        unit.config = config ? config_copy(job, config) : NULL;
    }
    struct task *task = new_with(unit, PURPOSE_SEARCH);
    if (config && problem->member) {
        char *name = config_name(job, config);
        task->candidate = digest_of(name, strlen(name));
        free(name);
    }
    return task;
}

struct task *task_new_support(const struct problem *problem, enum unit_kind kind,
                              const uint32_t *config, struct err *err)
{
    static const uint32_t FIRST[JOB_MAX_PARAMETERS];
    const struct job *job = problem->job;
    struct unit unit = {.kind = kind, .problem = {.job = job, .member = problem->member}};
    if (!config)
        config = job->default_config ? job->default_config : FIRST;
    if (kind == UNIT_CHECKER && !(unit.plan = plan_new(job, config, err)))
        return NULL;
    unit.config = unit.plan ? config_copy(job, config) : NULL;
    return new_with(unit, PURPOSE_SUPPORT);
}

void task_free(struct task *task)
{
    assert(!task->compilation && !task->worker);
    binary_free(task->unit.binary);
    plan_free(task->unit.plan);
    free(task->unit.config);
    result_clear(&task->result);
    result_clear(&task->undiagnosed);
    free(task);
}

char *task_describe(const struct task *task)
{
    const struct unit *unit = &task->unit;
    if (!unit->config)
        return xstrdup(unit->plan ? unit->problem.job->reference.launch.kernel : "the set-up");
    return config_name(unit->problem.job, unit->config);
}

bool task_prepares(const struct task *task)
{
    return task->purpose == PURPOSE_REFERENCE || task->purpose == PURPOSE_HEALTH_PREPARE ||
           task->purpose == PURPOSE_PANEL_PREPARE;
}

enum run_mode task_mode(const struct task *task)
{
    if (task_prepares(task))
        return MODE_PREPARE;
    if (task->unit.problem.id)
        return MODE_CHECK;
    return task->purpose == PURPOSE_FINAL ? MODE_CAREFUL : MODE_QUICK;
}

bool task_may_share_worker(const struct task *task)
{
    return task->purpose == PURPOSE_SEARCH || task->purpose == PURPOSE_RETAKE;
}

bool task_may_run_narrow(const struct task *task)
{
    return task->purpose == PURPOSE_SEARCH && !task->needs_all_sms && !task->is_diagnosing &&
           !task->machine_failures;
}

/* A finalist's process may die after a good round that nobody has taken yet. The death counts. */
static void finish(struct task *task, struct result result, int device)
{
    result_clear(&task->result);
    task->result = result;
    task->ran_on = device;
    task->state = TASK_DONE;
    task->is_queued = false;
}

bool task_refuse_if_over_limit(struct task *task)
{
    struct err why;
    if (task->purpose == PURPOSE_SUPPORT || !task->unit.plan ||
        binary_fits(task->unit.binary, task->unit.plan, &why))
        return false;
    finish(task, result_of(OUTCOME_OVER_LIMIT, why.msg), ANY_DEVICE);
    return true;
}

void task_fail_to_compile(struct task *task, const struct result *failure)
{
    finish(task, result_copy(failure), ANY_DEVICE);
}

void task_set_binary(struct task *task, struct binary *binary)
{
    task->unit.binary = binary;
    task->state = TASK_COMPILED;
    task->machine_failures = task->unclear_failures = 0;
    if (task->unit.plan)
        task->fingerprint = binary_fingerprint(binary, task->unit.plan);
    task_refuse_if_over_limit(task);
}

static void retry(struct task *task)
{
    if (task->state == TASK_COMPILING) {
        task->state = TASK_NEW;
    } else if (task->state == TASK_RUNNING) {
        task->state = TASK_COMPILED;
        task->needs_fresh_worker = true;
    }
}

/* Other tasks' successes reset the strikes, so a task that always meets trouble needs a limit. */
static void retry_after_trouble(struct task *task, const struct attempt *attempt, enum stage stage,
                                struct trouble *trouble)
{
    retry(task);
    if (++task->machine_failures < MAX_MACHINE_FAILURES)
        return;
    char *name = task_describe(task);
    char *what =
        xasprintf("%s, on each of %d tries of %s", attempt->error.msg, MAX_MACHINE_FAILURES, name);
    trouble_give_up(trouble, stage, what);
    free(what);
    free(name);
}

/* False if the attempt has no result that stands. The task has then been dealt with. */
static bool judge(struct task *task, const struct attempt *attempt, enum stage stage,
                  struct trouble *trouble)
{
    bool is_trouble = attempt->blame == BLAME_JOB || attempt->blame == BLAME_MACHINE;
    if (!is_trouble || !task->is_optional) {
        if (!trouble_judge(trouble, stage, attempt))
            retry_after_trouble(task, attempt, stage, trouble);
    } else if (attempt->blame == BLAME_MACHINE && task->machine_failures++ < UNCLEAR_RUN_RETRIES) {
        retry(task);
    } else {
        finish(task, result_of(OUTCOME_CRASH, attempt->error.msg), ANY_DEVICE);
    }
    return !is_trouble;
}

void task_settle_compile(struct task *task, const struct attempt *attempt, struct trouble *trouble)
{
    assert(task->state == TASK_COMPILING);
    if (!judge(task, attempt, STAGE_COMPILE, trouble))
        return;
    if (attempt->result.outcome == OUTCOME_OK)
        task_set_binary(task, binary_share(attempt->binaries[task->place_in_batch]));
    else if (attempt->blame == BLAME_UNCLEAR && task->unclear_failures++ < UNCLEAR_COMPILE_RETRIES)
        retry(task);
    else
        finish(task, result_copy(&attempt->result), ANY_DEVICE);
}

/* Whether a failure has to happen again, in a fresh process, before it counts. */
static bool needs_confirming(struct task *task, enum blame blame, const struct result *failure)
{
    if (task_may_share_worker(task) && !failure->run.is_first_run)
        return true; /* an earlier config may have damaged the process */
    return (blame == BLAME_UNCLEAR || failure->outcome == OUTCOME_OUT_OF_MEMORY) &&
           task->unclear_failures++ < UNCLEAR_RUN_RETRIES;
}

void task_settle_run(struct task *task, struct attempt *attempt, int device,
                     struct trouble *trouble)
{
    assert(task->state == TASK_RUNNING || task->purpose == PURPOSE_FINAL ||
           task->purpose == PURPOSE_SENTINEL);
    if (!judge(task, attempt, STAGE_RUN, trouble))
        return;
    if (narrowing_may_be_to_blame(attempt)) {
        task->needs_all_sms = true;
        result_clear(&attempt->result);
        retry(task);
        return;
    }
    struct result result = result_take(&attempt->result);
    bool is_worth_diagnosing = task->purpose == PURPOSE_SEARCH ||
                               task->purpose == PURPOSE_REFERENCE || task->purpose == PURPOSE_PANEL;
    if (task->is_diagnosing) {
        /* A diagnosis leaves room for the access that faulted, so its `ok` vouches for nothing. */
        bool found_more = result.outcome == OUTCOME_OUT_OF_BOUNDS;
        finish(task, result_take(found_more ? &result : &task->undiagnosed), device);
    } else if (result.outcome != OUTCOME_OK && needs_confirming(task, attempt->blame, &result)) {
        retry(task);
    } else if (attempt->needs_diagnosis && is_worth_diagnosing) {
        task->undiagnosed = result_take(&result);
        task->is_diagnosing = true;
        retry(task);
    } else {
        finish(task, result_take(&result), device);
    }
    result_clear(&result);
}
