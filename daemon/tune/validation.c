#include "daemon/tune/validation.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "common/job/padding.h"

enum {
    MAX_REPLACEMENTS = 8
};

void validation_clear(struct validation *validation)
{
    panel_clear(&validation->panel);
    config_list_clear(&validation->passed);
    config_list_clear(&validation->opinions.dissenters);
    for (size_t i = 0; i < JOB_MAX_VALIDATIONS; i++)
        free(validation->references[i]);
}

static bool is_due(const struct validation *validation, const struct final *final,
                   const struct entrant *entrant)
{
    return !entrant_has_failed(entrant) && !entrant->record.is_excluded &&
           !config_list_has(&validation->passed, final->study->job, entrant->record.config);
}

/* Whoever asks about one problem wants to know if the config may be used there. */
static void fail_for_constraint(struct final *final, struct entrant *entrant, const struct job *job,
                                const struct expr *broken)
{
    char *detail = xasprintf("it breaks the constraint \"%.200s\"", expr_text(broken));
    final_reject(final, entrant, job, OUTCOME_OVER_LIMIT, detail);
    free(detail);
}

static struct config_list entrants_to_check(const struct validation *validation,
                                            struct final *final, const struct job *job)
{
    struct config_list configs = {0};
    for (struct entrant *entrant = final->entrants; entrant < final->entrants + final->count;
         entrant++) {
        if (!is_due(validation, final, entrant))
            continue;
        const struct expr *broken = config_broken_constraint(job, entrant->record.config);
        if (!broken)
            config_list_add(&configs, job, entrant->record.config);
        else if (final->study->order.only_validates)
            fail_for_constraint(final, entrant, job, broken);
    }
    return configs;
}

static void add_new(struct config_list *list, const struct job *job, const struct config_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        if (!config_list_has(list, job, more->items[i]))
            config_list_add(list, job, more->items[i]);
}

/* Leaves the panel closed if no entrant is to be checked at this problem. */
static void open_panel(struct validation *validation, struct final *final,
                       const struct reference_state *reference)
{
    const struct job *job = final->study->job->validations[validation->problem];
    const uint32_t *known = validation->references[validation->problem];
    struct config_list entrants = entrants_to_check(validation, final, job), references = {0};
    if (!entrants.count)
        return;
    if (known)
        config_list_add(&references, job, known);
    struct config_list usual = panel_references(reference, job);
    add_new(&references, job, &usual);
    if (!reference_is_named(job))
        add_new(&references, job, &entrants);
    panel_open(&validation->panel, final->study, job, 0, references);
    for (size_t i = 0; i < entrants.count; i++)
        panel_add(&validation->panel, entrants.items[i]);
    config_list_clear(&usual);
    config_list_clear(&entrants);
}

static void use_as_reference(struct validation *validation, const uint32_t *config)
{
    uint32_t **known = &validation->references[validation->problem];
    free(*known);
    *known = config_copy(validation->panel.problem.job, config);
    validation->has_stand_in = true;
}

/* True if the elements that the reference skips need no more looking into. */
static bool settle_skips(struct validation *validation)
{
    struct panel *panel = &validation->panel;
    for (size_t i = 0; validation->replacements < MAX_REPLACEMENTS && i < panel->count; i++)
        if (panel->members[i].result.fills_gaps) {
            use_as_reference(validation, panel->members[i].config);
            validation->replacements++;
            panel_close(panel);
            return false;
        }
    /* The entrants are the fastest, and may all skip the same elements. */
    return panel_add_other_references(panel);
}

static void review_reference(struct validation *validation, const struct reference_state *reference)
{
    const struct panel *panel = &validation->panel;
    struct study *study = panel->study;
    const struct job *job = panel->problem.job;
    const uint32_t *used = reference->config ? panel_reference(panel) : NULL;
    char *problem = config_describe(job->problem);
    if (used && !config_same(job, used, reference->config)) {
        char *name = config_name(job, used);
        use_as_reference(validation, used);
        study_warn(study, "the reference config is of no use at %.200s, so %.200s stands in",
                   problem, name);
        free(name);
    }
    if (panel->prepared.has_gaps && !reference->has_gaps)
        study_warn(study,
                   "at %.200s the reference leaves part of an output unwritten, though it writes "
                   "all of it at the job's own problem",
                   problem);
    if (!job_checks_outputs(job))
        study_warn(study, "no outputs were compared at %.200s: the job has no reference", problem);
    free(problem);
}

/* A verify must not rest on the winner's own word, or on that of a config that nobody chose. */
static bool gather_opinions(struct validation *validation, const struct reference_state *reference)
{
    struct panel *panel = &validation->panel;
    const struct job *job = panel->problem.job;
    const uint32_t *used = panel_reference(panel);
    bool is_itself = used && config_same(job, used, panel->study->order.verify);
    if (!is_itself && !reference_is_arbitrary(reference) && !validation->has_stand_in)
        return true;
    if (!panel_add_other_references(panel))
        return false;
    validation->opinions = panel_opinions(panel);
    if (is_itself)
        study_warn(panel->study,
                   "the winner is its own reference there; of the other configs that were run, "
                   "%lld agree with it and %zu do not",
                   (long long)validation->opinions.agreeing - 1,
                   validation->opinions.dissenters.count);
    return true;
}

/* True once the panel's results have been taken. */
static bool take_results(struct validation *validation, struct final *final,
                         const struct reference_state *reference)
{
    const struct panel *panel = &validation->panel;
    const struct job *job = panel->problem.job;
    const struct result *prepared = &panel->prepared;
    bool skips = prepared->has_gaps && !reference->has_gaps && !reference_is_named(job) &&
                 !padding_is_possible(job);
    if (skips && !settle_skips(validation))
        return false;
    if (prepared->outcome == OUTCOME_OK) {
        review_reference(validation, reference);
        if (final->study->order.only_validates && !gather_opinions(validation, reference))
            return false;
    } else if (reference_is_named(job)) {
        study_fail(final->study, ERR_INPUT, "the reference fails there with %s: %s",
                   outcome_name(prepared->outcome), result_detail(prepared));
        return false;
    }
    /* A Python job's sizes are not known here, so its skips may be padding after all. */
    bool is_surely_wrong = skips && job->argument_count && !job->checker.function;
    for (struct entrant *entrant = final->entrants; entrant < final->entrants + final->count;
         entrant++) {
        const struct result *result = panel_result(panel, entrant->record.config);
        if (!result || entrant_has_failed(entrant))
            continue;
        if (result->outcome != OUTCOME_OK)
            final_fail(final, entrant, result, job);
        else if (is_surely_wrong)
            final_reject(
                final, entrant, job, OUTCOME_WRONG_RESULT,
                "it leaves part of an output unwritten, as the reference does; if that is right, "
                "name the job's \"reference\"");
    }
    return true;
}

static bool advance_problem(struct validation *validation, struct final *final,
                            const struct reference_state *reference)
{
    struct panel *panel = &validation->panel;
    bool is_over =
        panel_is_open(panel) && panel_is_done(panel) && take_results(validation, final, reference);
    if (!is_over && !panel_is_open(panel)) {
        open_panel(validation, final, reference);
        is_over = !panel_is_open(panel);
    }
    if (study_has_failed(final->study))
        validation_locate(validation, &final->study->error);
    return is_over && !study_has_failed(final->study);
}

bool validation_advance(struct validation *validation, struct final *final,
                        const struct reference_state *reference)
{
    const struct job *job = final->study->job;
    for (; validation->problem < job->validation_count; validation->problem++) {
        if (!advance_problem(validation, final, reference))
            return false;
        panel_close(&validation->panel);
        validation->replacements = 0;
    }
    for (size_t i = 0; i < final->count; i++)
        if (is_due(validation, final, &final->entrants[i]))
            config_list_add(&validation->passed, job, final->entrants[i].record.config);
    validation->problem = 0;
    return true;
}

void validation_locate(const struct validation *validation, struct err *err)
{
    if (!panel_is_open(&validation->panel) || err->code != ERR_INPUT)
        return;
    if (validation->panel.study->order.only_validates)
        err_prefix(err, "at the other problem");
    else
        err_prefix(err, "validate[%zu]", validation->problem);
}

void validation_review(struct study *study, const uint32_t *winner)
{
    for (size_t i = 0; i < study->job->validation_count; i++) {
        const struct job *job = study->job->validations[i];
        const struct expr *broken = config_broken_constraint(job, winner);
        char *problem = config_describe(job->problem);
        if (broken)
            study_warn(study,
                       "the winner was not checked at %.200s, where it breaks the constraint "
                       "\"%.200s\"",
                       problem, expr_text(broken));
        free(problem);
    }
}
