#include "daemon/tune/panel.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"

enum {
    PANEL_DEVICE = 0,
    STAND_INS = 8,
    STAND_INS_AMONG = 1000
};

static struct task *add_task(struct panel *panel, const uint32_t *config, enum purpose purpose)
{
    struct study *study = panel->study;
    struct task *task = study_has_failed(study)
                            ? NULL
                            : pipeline_add(study->pipeline, &panel->problem, config, &study->error);
    if (!task)
        return NULL;
    task->owner = panel;
    pipeline_assign(study->pipeline, task, purpose, PANEL_DEVICE);
    pipeline_queue(study->pipeline, task);
    return task;
}

const uint32_t *panel_reference(const struct panel *panel)
{
    return panel->references.count ? panel->references.items[panel->reference] : NULL;
}

void panel_open(struct panel *panel, struct study *study, const struct job *job, uint64_t data_seed,
                struct config_list references)
{
    assert(!panel_is_open(panel));
    *panel =
        (struct panel){.study = study,
                       .problem = {job, data_seed, ++study->last_problem_id, study->problem.member},
                       .references = references};
    panel->preparing = add_task(panel, panel_reference(panel), PURPOSE_PANEL_PREPARE);
}

static struct member *member_for(const struct panel *panel, const uint32_t *config)
{
    for (size_t i = 0; config && i < panel->count; i++)
        if (config_same(panel->study->job, panel->members[i].config, config))
            return &panel->members[i];
    return NULL;
}

void panel_add(struct panel *panel, const uint32_t *config)
{
    if (member_for(panel, config))
        return;
    panel->members = xreallocarray(panel->members, panel->count + 1, sizeof *panel->members);
    panel->members[panel->count++] =
        (struct member){.config = config_copy(panel->study->job, config),
                        .task = add_task(panel, config, PURPOSE_PANEL)};
}

bool panel_add_other_references(struct panel *panel)
{
    for (size_t i = panel->reference + 1; i < panel->references.count; i++)
        panel_add(panel, panel->references.items[i]);
    return panel_is_done(panel);
}

static void drop(const struct panel *panel, struct task **task)
{
    if (*task)
        pipeline_drop(panel->study->pipeline, *task);
    *task = NULL;
}

void panel_close(struct panel *panel)
{
    if (!panel_is_open(panel))
        return;
    drop(panel, &panel->preparing);
    for (size_t i = 0; i < panel->count; i++)
        drop(panel, &panel->members[i].task);
    pool_drop_problem(&panel->study->pipeline->pools[PANEL_DEVICE], &panel->problem);
    panel_clear(panel);
}

void panel_clear(struct panel *panel)
{
    for (size_t i = 0; i < panel->count; i++) {
        free(panel->members[i].config);
        result_clear(&panel->members[i].result);
    }
    free(panel->members);
    result_clear(&panel->prepared);
    config_list_clear(&panel->references);
    *panel = (struct panel){0};
}

static void settle(const struct panel *panel, struct member *member, const struct result *result)
{
    drop(panel, &member->task);
    result_clear(&member->result);
    member->result = result_copy(result);
}

static void on_prepared(struct panel *panel, const struct result *result)
{
    struct member *member = member_for(panel, panel_reference(panel));
    drop(panel, &panel->preparing);
    result_clear(&panel->prepared);
    panel->prepared = result_copy(result);
    if (result->outcome == OUTCOME_OK)
        return;
    if (member)
        settle(panel, member, result);
    if (panel->reference + 1 < panel->references.count) {
        panel->reference++;
        panel->preparing = add_task(panel, panel_reference(panel), PURPOSE_PANEL_PREPARE);
        return;
    }
    for (size_t i = 0; i < panel->count; i++)
        drop(panel, &panel->members[i].task);
}

void panel_on_result(struct task *task, const struct result *result)
{
    struct panel *panel = task->owner;
    if (task == panel->preparing)
        on_prepared(panel, result);
    else
        settle(panel, member_for(panel, task->unit.config), result);
}

bool panel_is_open(const struct panel *panel)
{
    return panel->study != NULL;
}

bool panel_is_done(const struct panel *panel)
{
    for (size_t i = 0; i < panel->count; i++)
        if (panel->members[i].task)
            return false;
    return !panel->preparing;
}

const struct result *panel_result(const struct panel *panel, const uint32_t *config)
{
    const struct member *member = member_for(panel, config);
    return member ? &member->result : NULL;
}

struct opinions panel_opinions(const struct panel *panel)
{
    struct opinions opinions = {.agreeing = !member_for(panel, panel_reference(panel))};
    for (const struct member *member = panel->members; member < panel->members + panel->count;
         member++) {
        opinions.agreeing += member->result.outcome == OUTCOME_OK;
        if (member->result.outcome == OUTCOME_WRONG_RESULT)
            config_list_add(&opinions.dissenters, panel->study->job, member->config);
    }
    return opinions;
}

static void add_if_valid(struct config_list *list, const struct job *job, const uint32_t *config)
{
    if (config && !config_broken_constraint(job, config) && !config_list_has(list, job, config))
        config_list_add(list, job, config);
}

static struct config_list possible_stand_ins(const struct reference_state *reference,
                                             const struct job *job)
{
    struct study *study = reference->study;
    const struct survey *survey = reference->exploration->survey;
    struct config_list all = {0};
    for (size_t i = 0; study->order.verify && i < survey->firsts.count; i++)
        add_if_valid(&all, job, survey->firsts.items[i]);
    for (size_t i = 0; study->order.verify && i < survey->spread.count; i++)
        add_if_valid(&all, job, survey->spread.items[i]);
    struct record_list working = results_with(&study->results, OUTCOME_OK, STAND_INS_AMONG);
    for (size_t i = 0; i < working.count; i++)
        add_if_valid(&all, job, working.items[i].config);
    record_list_clear(&working);
    study_check_store(study);
    return all;
}

struct config_list panel_references(const struct reference_state *reference, const struct job *job)
{
    struct config_list references = {0};
    if (reference_is_named(job)) {
        if (reference->config)
            config_list_add(&references, job, reference->config);
        return references;
    }
    add_if_valid(&references, job, reference->config);
    struct config_list all = possible_stand_ins(reference, job);
    const uint32_t *verified = reference->study->order.verify;
    for (size_t i = 0; all.count && i < STAND_INS; i++) {
        const uint32_t *config = all.items[i * (all.count - 1) / (STAND_INS - 1)];
        if (!verified || !config_same(job, config, verified))
            add_if_valid(&references, job, config);
    }
    config_list_clear(&all);
    return references;
}
