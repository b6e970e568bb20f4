#include "daemon/tune/second_set.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/fill.h"

static void leave_out(struct study *study, const char *why)
{
    study_warn(study, "the check on a second set of inputs was left out, since %s", why);
}

/* Only random fills are known to stay valid with other values. */
static bool can_vary_arguments(struct study *study)
{
    const struct job *job = study->job;
    struct buf fixed = {0};
    bool any_random = false, any_input = false;
    for (size_t i = 0; i < job->argument_count; i++) {
        const struct argument *argument = &job->arguments[i];
        enum fill_kind kind = argument->fill.kind;
        if (argument->kind != ARGUMENT_BUFFER ||
            (argument->role != ROLE_IN && argument->role != ROLE_INOUT))
            continue;
        any_random |= fill_is_random(&argument->fill);
        any_input = true;
        if (kind == FILL_FILE || kind == FILL_EXPR)
            buf_printf(&fixed, "%s%.100s", fixed.len ? ", " : "", argument->name);
    }
    bool can_vary = any_random && job->reference.kind != REFERENCE_FILES;
    if (job->reference.kind == REFERENCE_FILES && any_input)
        leave_out(study, "the job gives the expected outputs for the first set only");
    else if (fixed.len)
        study_warn(study,
                   "the check on a second set of inputs was left out for %s, whose values the job "
                   "gives",
                   buf_text(&fixed));
    else if (any_input && !any_random)
        leave_out(study, "every input is a constant");
    buf_clear(&fixed);
    return can_vary;
}

static void begin(struct second_set *set, const struct reference_state *reference)
{
    struct study *study = reference->study;
    const struct job *job = study->job;
    set->has_begun = true;
    if (!job_checks_outputs(job) || study->order.only_validates ||
        (job->language->has_binary && !can_vary_arguments(study)))
        return;
    if (!pipeline_has_room_for_second_set(job)) {
        leave_out(study, "the device has no room for both");
        return;
    }
    struct config_list references = {0};
    /* Data that a worker has varied by itself may be invalid, and only a wrong config survive it.
     */
    if (job->language->has_binary)
        references = panel_references(reference, job);
    else if (reference->config)
        config_list_add(&references, job, reference->config);
    panel_open(&set->panel, study, job, SECOND_DATA_SEED, references);
}

bool second_set_advance(struct second_set *set, const struct reference_state *reference)
{
    if (!set->has_begun)
        begin(set, reference);
    if (!panel_is_done(&set->panel))
        return false;
    const struct result *prepared = &set->panel.prepared;
    if (prepared->outcome == OUTCOME_OK && !prepared->unvaried)
        return true;
    char *why = prepared->unvaried
                    ? xstrdup(prepared->unvaried)
                    : xasprintf("the reference fails on it with %s: %s",
                                outcome_name(prepared->outcome), result_detail(prepared));
    leave_out(reference->study, why);
    free(why);
    panel_close(&set->panel);
    return true;
}

const struct problem *second_set_problem(const struct second_set *set)
{
    return panel_is_open(&set->panel) ? &set->panel.problem : NULL;
}
