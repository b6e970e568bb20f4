#include "daemon/tune/reference.h"

#include <assert.h>
#include <stdlib.h>

#include "common/job/config.h"

enum {
    FEWEST_CONTRADICTIONS = 2
};
static const double NEARLY_ALL = 0.8;

bool reference_is_named(const struct job *job)
{
    return job->reference.kind != REFERENCE_FIRST &&
           (job->reference.kind != REFERENCE_CONFIG || json_get(job->json, "reference"));
}

void reference_init(struct reference_state *reference, struct exploration *exploration)
{
    struct study *study = exploration->study;
    const struct job *job = study->job;
    *reference = (struct reference_state){.study = study, .exploration = exploration};
    /* If an earlier run of this job checked its results against a config, this run must too. */
    if (!reference_is_named(job))
        reference->config = summary_reference(&study->row, job);
    else if (job->reference.kind == REFERENCE_CONFIG)
        reference->config = config_copy(job, job->reference.config);
    reference->is_chosen = reference->config || reference_is_named(job);
}

void reference_clear(struct reference_state *reference)
{
    free(reference->config);
}

/* The candidate of that step, or NULL. Past `configs`, they get half of the budget at most. */
static const uint32_t *candidate_at(const struct reference_state *reference, size_t step)
{
    const struct study *study = reference->study;
    const struct config_list *firsts = &reference->exploration->survey->firsts;
    if (step == 0)
        return study->job->reference.config;
    uint64_t most = study->budget.candidates / (step > study->job->config_count ? 2 : 1);
    return step > firsts->count || (step > 1 && step > most) ? NULL : firsts->items[step - 1];
}

/* NULL if the config is known to fail. */
static struct task *task_for(const struct reference_state *reference, const uint32_t *config)
{
    struct study *study = reference->study;
    struct record stored = {0};
    bool is_stored = results_get(&study->results, config, &stored);
    bool has_worked = is_stored && stored.result.outcome == OUTCOME_OK;
    record_clear(&stored);
    study_check_store(study);
    if (study->order.verify || has_worked)
        return study_add_task(study, config);
    return is_stored ? NULL : trials_force(&reference->exploration->trials, config);
}

static struct task *next_listed_candidate(struct reference_state *reference)
{
    struct study *study = reference->study;
    struct task *task = NULL;
    reference->list_is_over |= reference->exploration->doubts_job;
    while (!task && !reference->list_is_over && !study_has_failed(study)) {
        size_t step = reference->step++;
        const uint32_t *config = candidate_at(reference, step);
        reference->list_is_over = step > 0 && !config;
        /* The more have failed, the further ahead it compiles. */
        for (size_t ahead = step + 1; !study->order.verify && ahead + 1 < 2 * step; ahead++)
            if (candidate_at(reference, ahead))
                trials_force(&reference->exploration->trials, candidate_at(reference, ahead));
        task = config ? task_for(reference, config) : NULL;
    }
    return task;
}

static struct task *next_candidate(struct reference_state *reference)
{
    struct study *study = reference->study;
    const struct trials *trials = &reference->exploration->trials;
    struct task *task = next_listed_candidate(reference);
    if (task)
        return task;
    const uint32_t *last_resort =
        study->order.verify ? study->order.verify : trials->scores.first_good;
    if (!last_resort)
        return trials_first(trials);
    reference->is_chosen = true;
    return study_add_task(study, last_resort);
}

/* The first device is always needed; the others only while the job may search on them. */
static bool lacks_inputs(const struct study *study, size_t device)
{
    return !study_has_inputs(study, device) &&
           (!device || study->pipeline->pools[device].access == POOL_OPEN);
}

void reference_advance(struct reference_state *reference)
{
    struct study *study = reference->study;
    size_t device = 0;
    while (device < study->order.device_count && !lacks_inputs(study, device))
        device++;
    if (reference->task || device == study->order.device_count ||
        (device > 0 && exploration_is_over(reference->exploration)))
        return;
    reference->task =
        reference->is_chosen ? study_add_task(study, reference->config) : next_candidate(reference);
    if (!reference->task)
        return;
    pipeline_assign(study->pipeline, reference->task, PURPOSE_REFERENCE, (int)device);
    pipeline_queue(study->pipeline, reference->task);
}

static void settle_on(struct reference_state *reference, const uint32_t *config)
{
    struct study *study = reference->study;
    const struct job *job = study->job;
    enum reference_kind kind = job->reference.kind;
    if (kind == REFERENCE_CONFIG && !config_same(job, config, job->reference.config)) {
        kind = REFERENCE_FIRST;
        study_warn(study, "the default config fails, so outputs were checked against the first "
                          "config that runs");
    }
    if (config && !reference->config)
        reference->config = config_copy(job, config);
    reference->is_chosen = true;
    summary_set_reference(&study->row, job, kind, config);
    jobs_save(study->results.db, &study->row);
    study_check_store(study);
}

static void end_job(struct study *study, const struct task *task, const struct result *result)
{
    char *name = task_describe(task);
    if (summary_has_reference(&study->row) ||
        (!reference_is_named(study->job) && !study->order.verify))
        study_fail(study, ERR_MACHINE,
                   "the reference (%s) worked before and now gives %s (%s), so the device may be "
                   "sick; --force chooses the reference afresh",
                   name, outcome_name(result->outcome), result_detail(result));
    else
        study_fail(study, ERR_INPUT, "reference: the reference (%s) fails with %s: %s", name,
                   outcome_name(result->outcome), result_detail(result));
    free(name);
}

static void refuse_poisoned(struct study *study, const struct task *task,
                            const struct result *result)
{
    char *name = task_describe(task);
    study_fail(study, ERR_INPUT, "no config can be checked against the reference (%.200s): %s",
               name, result_detail(result));
    free(name);
}

void reference_on_result(struct reference_state *reference, const struct result *result)
{
    struct study *study = reference->study;
    struct trials *trials = &reference->exploration->trials;
    struct task *task = reference->task;
    assert(task && task->purpose == PURPOSE_REFERENCE);
    bool is_ok = result->outcome == OUTCOME_OK, is_trial = trials_own(trials, task);
    reference->task = NULL;
    reference->has_gaps = result->has_gaps;
    /* The next candidate might pass only because it writes less. */
    if (result->is_poisoned)
        refuse_poisoned(study, task, result);
    if (is_ok)
        settle_on(reference, task->unit.config);
    if (study_has_failed(study))
        return;
    if (is_trial && is_ok) {
        trials_take_back(trials, task);
    } else if (is_trial) {
        trials_on_result(trials, task, result);
    } else {
        /* A verify has no trials, and goes on to its next candidate. */
        if (!is_ok && (reference->is_chosen || !study->order.verify))
            end_job(study, task, result);
        pipeline_drop(study->pipeline, task);
    }
    /* Only now, as a default that breaks a constraint must not become the reference. */
    if (is_ok && study->job->default_config && !study->order.verify)
        trials_force(trials, study->job->default_config);
}

bool reference_is_arbitrary(const struct reference_state *reference)
{
    const struct job *job = reference->study->job;
    return reference->config && (job->reference.kind == REFERENCE_FIRST ||
                                 !config_same(job, reference->config, job->reference.config));
}

void reference_review(const struct reference_state *reference)
{
    struct study *study = reference->study;
    int64_t wrong = results_count(&study->results, OUTCOME_WRONG_RESULT);
    int64_t right = results_count(&study->results, OUTCOME_OK);
    if (reference->config && right)
        right--; /* it agrees with itself */
    if (wrong >= FEWEST_CONTRADICTIONS && (double)wrong >= NEARLY_ALL * (double)(wrong + right))
        study_warn(study,
                   "%lld of %lld configs that ran contradict the reference: the reference may be "
                   "the one that is wrong, or the tolerance too tight",
                   (long long)wrong, (long long)wrong + right);
    else if (wrong && !right && reference_is_arbitrary(reference) && !study->job->checker.function)
        study_warn(study, "the reference is only the first config that ran, and no other agrees "
                          "with it: name a config that is right as the job's \"default\"");
}
