#include "daemon/tune/health.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"

enum {
    FAULTS_IN_A_ROW = 8,
    CHECKS = 2
};

struct device_health {
    struct config_list doubted; /* those that have faulted since the last good run */
    struct task *check;         /* under way, or NULL */
    int failed_checks;
    bool check_was_wrong; /* the last one ran to its end, with other outputs */
};

void health_init(struct health *health, struct study *study, const struct scores *scores,
                 const struct reference_state *reference)
{
    *health = (struct health){.study = study, .scores = scores, .reference = reference};
    health->devices = xcalloc(study->order.device_count, sizeof *health->devices);
}

void health_clear(struct health *health)
{
    for (size_t i = 0; health->devices && i < health->study->order.device_count; i++)
        config_list_clear(&health->devices[i].doubted);
    free(health->devices);
    free(health->first_good);
    free(health->last_good);
}

void health_note_good(struct health *health, const uint32_t *config)
{
    if (!health->first_good)
        health->first_good = config_copy(health->study->job, config);
    free(health->last_good);
    health->last_good = config_copy(health->study->job, config);
}

static void clear_doubts(struct device_health *device)
{
    config_list_clear(&device->doubted);
    device->failed_checks = 0;
}

/* Until a config has worked, a compiled reference kernel can be run in the place of one. */
static bool can_check(const struct health *health)
{
    const struct job *job = health->study->job;
    return health->first_good ||
           (job->reference.kind == REFERENCE_KERNEL && job->language->has_binary);
}

void health_observe(struct health *health, const struct task *task, const struct result *result)
{
    const uint32_t *config = task->unit.config;
    bool is_check = task->purpose == PURPOSE_HEALTH || task->purpose == PURPOSE_HEALTH_PREPARE;
    if (task->ran_on == ANY_DEVICE || task->purpose == PURPOSE_SENTINEL)
        return;
    struct device_health *device = &health->devices[task->ran_on];
    if (result->outcome == OUTCOME_OK) {
        clear_doubts(device);
        /* The reference is launched only once, so any config that was timed is a better check. */
        if (config && !task->unit.problem.id && (!task_prepares(task) || !health->first_good))
            health_note_good(health, config);
    } else if (config && !is_check && can_check(health)) {
        config_list_add(&device->doubted, health->study->job, config);
    }
}

static void start_check(struct health *health, size_t index)
{
    struct device_health *device = &health->devices[index];
    if (device->check)
        return;
    /* The second check takes another config, in case the first is one that fails now and then.
     * And until a config has passed, all that is known to work is the reference's own step. */
    bool is_second = device->failed_checks > 0;
    bool prepares = is_second && !health->scores->best && !device->check_was_wrong;
    device->check =
        study_add_task_for(health->study, is_second ? health->last_good : health->first_good,
                           prepares ? PURPOSE_HEALTH_PREPARE : PURPOSE_HEALTH, (int)index);
}

/* True if it needs to check no device. */
static bool check_devices_with(struct health *health, size_t doubts)
{
    bool all_clear = true;
    for (size_t i = 0; i < health->study->order.device_count; i++)
        if (study_has_inputs(health->study, i) && health->devices[i].doubted.count >= doubts) {
            start_check(health, i);
            all_clear = false;
        }
    return all_clear;
}

void health_advance(struct health *health)
{
    check_devices_with(health, FAULTS_IN_A_ROW);
}

bool health_settle(struct health *health)
{
    return check_devices_with(health, 1);
}

/* Returns how many. The end of the job commits this, together with its new counts. */
static size_t withdraw_doubted(const struct health *health)
{
    const struct study *study = health->study;
    size_t withdrawn = 0;
    for (size_t i = 0; study->row.id && health->devices && i < study->order.device_count; i++) {
        const struct config_list *doubted = &health->devices[i].doubted;
        for (size_t j = 0; j < doubted->count; j++) {
            if (!withdrawn++)
                db_begin(study->results.db);
            results_remove_family(&study->results, doubted->items[j]);
        }
    }
    return withdrawn;
}

void health_end_job(struct health *health, const char *why)
{
    size_t withdrawn = withdraw_doubted(health);
    if (withdrawn)
        study_fail(health->study, ERR_MACHINE,
                   "%s. The faults since the last good run (%zu) are withdrawn, and tuning again "
                   "goes on from here",
                   why, withdrawn);
    else
        study_fail_blameless(health->study, why);
}

/* Until a config has passed, nothing shows that the job gives the same outputs twice. */
static bool reference_contradicts_itself(const struct health *health, const struct task *check,
                                         const struct result *result)
{
    const uint32_t *config = check->unit.config, *reference = health->reference->config;
    return result->outcome == OUTCOME_WRONG_RESULT && !health->scores->best && config &&
           reference && config_same(health->study->job, config, reference);
}

static void end_unsteady_job(struct health *health, const char *name, const struct result *result)
{
    struct study *study = health->study;
    /* An earlier run that was cut short may have left some that are not in doubt in this one. */
    if (withdraw_doubted(health))
        results_remove_outcome(&study->results, OUTCOME_WRONG_RESULT);
    const char *cure = study->job->language->has_server
                           ? "seed the generators that make its inputs"
                           : "look for a race or for memory that is read before it is written, or "
                             "widen the tolerance";
    study_fail(study, ERR_INPUT,
               "the job's outputs differ from run to run, so no config can be checked: %s. The "
               "reference (%s) does not match its own earlier outputs: %s",
               cure, name, result_detail(result));
}

static void end_after_failed_checks(struct health *health, const struct task *check,
                                    const struct result *result)
{
    const struct device *device = study_device(health->study, (size_t)check->device);
    char *name = task_describe(check);
    char *why = xasprintf("the device %s (%s) seems sick: %s worked before and now gives %s (%s)",
                          device->name, device->uuid, name, outcome_name(result->outcome),
                          result_detail(result));
    if (reference_contradicts_itself(health, check, result))
        end_unsteady_job(health, name, result);
    else
        health_end_job(health, why);
    free(why);
    free(name);
}

void health_on_result(struct health *health, struct task *check, const struct result *result)
{
    struct device_health *device = &health->devices[check->device];
    assert(device->check == check);
    device->check = NULL;
    device->check_was_wrong = result->outcome == OUTCOME_WRONG_RESULT;
    /* Nobody has promised that the reference's kernel gives the same output twice. */
    if (!check->unit.config && device->check_was_wrong)
        clear_doubts(device);
    if (result->outcome != OUTCOME_OK && device->doubted.count && ++device->failed_checks >= CHECKS)
        end_after_failed_checks(health, check, result);
    pipeline_drop(health->study->pipeline, check);
}
