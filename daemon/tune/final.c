#include "daemon/tune/final.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"

enum {
    FINAL_DEVICE = 0
};

static size_t count_timed(const struct final *final)
{
    return final->count + final->times_reference;
}

const struct entrant *final_reference(const struct final *final)
{
    return final->times_reference ? &final->entrants[final->count] : NULL;
}

void final_clear(struct final *final)
{
    for (size_t i = 0; i < count_timed(final); i++) {
        record_clear(&final->entrants[i].record);
        free(final->entrants[i].samples);
        free(final->entrants[i].varies);
    }
    free(final->suspicion);
    *final = (struct final){0};
}

bool entrant_has_failed(const struct entrant *entrant)
{
    return entrant->record.result.outcome != OUTCOME_OK;
}

/* The place of that config or of a duplicate; `count` if neither has entered. */
static size_t place_of(const struct final *final, const struct record *record)
{
    size_t place = 0;
    for (; place < final->count; place++) {
        const struct record *known = &final->entrants[place].record;
        if (fingerprints_match(&known->fingerprint, &record->fingerprint) ||
            config_same(final->study->job, known->config, record->config))
            break;
    }
    return place;
}

/* Takes what `record` owns. A duplicate that has entered hands it its place and its flags. */
static struct entrant *enter(struct final *final, struct record *record)
{
    size_t place = place_of(final, record);
    assert(place < FINAL_ENTRANTS);
    final->count += place == final->count;
    struct entrant *entrant = &final->entrants[place];
    record_clear(&entrant->record);
    entrant->record = *record;
    *record = (struct record){0};
    return entrant;
}

/* NULL if `config` is NULL, or is not stored as working. */
static struct entrant *enter_if_ok(struct final *final, const uint32_t *config)
{
    struct record record = {0};
    bool is_ok = config && results_get(&final->study->results, config, &record) &&
                 record.result.outcome == OUTCOME_OK;
    struct entrant *entrant = is_ok ? enter(final, &record) : NULL;
    record_clear(&record);
    return entrant;
}

static struct record_list find_leaders(struct study *study)
{
    struct record_list leaders = results_fastest(&study->results, FINAL_LEADERS);
    double reach = ranking_reach(study->job->device.gpu);
    while (leaders.count > FINAL_FEWEST_LEADERS && leaders.items[leaders.count - 1].result.time_ms >
                                                       reach * leaders.items[0].result.time_ms)
        record_clear(&leaders.items[--leaders.count]);
    for (size_t i = 0; i < leaders.count; i++)
        if (!leaders.items[i].config) {
            study_fail(study, ERR_INPUT,
                       "the stored config that took %g ms does not belong to this job "
                       "(--force measures afresh)",
                       leaders.items[i].result.time_ms);
            record_list_clear(&leaders);
        }
    return leaders;
}

static void choose_entrants(struct final *final, const uint32_t *previous)
{
    struct record_list leaders = find_leaders(final->study);
    for (size_t i = 0; i < leaders.count; i++)
        enter(final, &leaders.items[i]);
    record_list_clear(&leaders);
    struct entrant *entrant = enter_if_ok(final, final->study->job->default_config);
    if (entrant)
        entrant->is_default = true;
    if ((entrant = enter_if_ok(final, previous)))
        entrant->is_previous = true;
    enter_if_ok(final, final->study->serving);
}

void final_choose(struct final *final, struct study *study, const uint32_t *previous)
{
    *final = (struct final){.study = study};
    results_settle_contradictions(&study->results);
    if (study->order.verify)
        enter(final, &(struct record){.config = config_copy(study->job, study->order.verify)});
    else if (study_has_inputs(study, FINAL_DEVICE))
        choose_entrants(final, previous);
    study_check_store(study);
}

static void start_reference(struct final *final)
{
    struct task *task = study_add_task_for(final->study, NULL, PURPOSE_FINAL, FINAL_DEVICE);
    if (task)
        pipeline_make_optional(task);
    final->entrants[final->count].task = task;
    final->times_reference = task != NULL;
}

void final_start(struct final *final, const struct problem *second)
{
    struct study *study = final->study;
    bool has_any = false;
    final->second = second;
    for (size_t i = 0; i < final->count; i++) {
        struct entrant *entrant = &final->entrants[i];
        if (!entrant_has_failed(entrant))
            entrant->task =
                study_add_task_for(study, entrant->record.config, PURPOSE_FINAL, FINAL_DEVICE);
        has_any = has_any || entrant->task;
    }
    if (has_any && study->job->reference.launch.is_launcher && !study->order.verify)
        start_reference(final);
}

static void retire(const struct final *final, struct entrant *entrant)
{
    if (entrant->task)
        pipeline_drop(final->study->pipeline, entrant->task);
    entrant->task = NULL;
}

/* The check on the second set counts as a last round. */
static bool has_rounds_left(const struct entrant *entrant)
{
    return entrant->task && (entrant->rounds < FINAL_ROUNDS || !entrant->is_checked);
}

/*
 * NULL while a round is under way, or until all have their workers; on an exclusive device only one
 * can have. Odd rounds go backwards, so that a drift favours nobody.
 */
static const struct entrant *whose_turn(const struct final *final)
{
    bool is_exclusive = study_device(final->study, FINAL_DEVICE)->exclusive;
    const struct entrant *next = NULL;
    for (size_t i = 0; i < count_timed(final); i++) {
        const struct entrant *entrant = &final->entrants[i];
        if (!has_rounds_left(entrant) || (is_exclusive && !entrant->task->worker))
            continue;
        if (entrant->task->is_queued || !entrant->task->worker)
            return NULL;
        if (!next || entrant->rounds < next->rounds ||
            (entrant->rounds == next->rounds && entrant->rounds % 2))
            next = entrant;
    }
    return next;
}

bool final_advance(struct final *final)
{
    /* One that has finished needs no new worker if it loses its own. */
    for (size_t i = 0; i < count_timed(final); i++) {
        struct entrant *entrant = &final->entrants[i];
        if (entrant->task && !has_rounds_left(entrant) && !entrant->task->worker)
            retire(final, entrant);
    }
    const struct entrant *next = whose_turn(final);
    if (next)
        pipeline_queue(final->study->pipeline, next->task);
    for (size_t i = 0; i < count_timed(final); i++)
        if (has_rounds_left(&final->entrants[i]))
            return false;
    for (size_t i = 0; i < count_timed(final); i++)
        retire(final, &final->entrants[i]);
    return true;
}

static void add_round(struct final *final, struct entrant *entrant, const struct result *result)
{
    assert(entrant->rounds < FINAL_ROUNDS);
    entrant->samples = xreallocarray(entrant->samples, entrant->sample_count + result->sample_count,
                                     sizeof *entrant->samples);
    memcpy(entrant->samples + entrant->sample_count, result->samples_ms,
           result->sample_count * sizeof *entrant->samples);
    entrant->sample_count += result->sample_count;
    entrant->round_medians[entrant->rounds++] = result->time_ms;
    entrant->suspect_rounds += result->suspect != NULL;
    if (result->suspect && !final->suspicion)
        final->suspicion = xstrdup(result->suspect);
    if (result->varies && !entrant->varies)
        entrant->varies = xstrdup(result->varies);
    if (entrant->rounds < FINAL_ROUNDS)
        return;
    entrant->timing =
        timing_of(entrant->samples, entrant->sample_count, entrant->round_medians, FINAL_ROUNDS);
    entrant->is_checked = !final->second || entrant == final_reference(final);
    if (!entrant->is_checked)
        pipeline_move(entrant->task, final->second);
}

static void take_good_result(struct final *final, struct entrant *entrant,
                             const struct result *result)
{
    bool was_check = entrant->rounds == FINAL_ROUNDS;
    if (result->run.is_first_run) { /* rounds in a process that was lost do not count */
        entrant->rounds = entrant->sample_count = entrant->suspect_rounds = 0;
        pipeline_move(entrant->task, &final->study->problem);
    }
    if (was_check)
        entrant->is_checked = entrant->rounds > 0;
    else
        add_round(final, entrant, result);
    /* On other devices it waits for the rest: the end of a context would disturb their timings. */
    if (!has_rounds_left(entrant) && study_device(final->study, FINAL_DEVICE)->exclusive)
        retire(final, entrant);
}

void final_fail(struct final *final, struct entrant *entrant, const struct result *failure,
                const struct job *other)
{
    struct study *study = final->study;
    bool is_second = entrant->task && entrant->task->unit.problem.id;
    char *place = other       ? config_describe(other->problem)
                  : is_second ? xstrdup("a second set of inputs")
                              : NULL;
    char *detail =
        place ? xasprintf("%s %.150s: %s", other ? "at" : "on", place, result_detail(failure))
              : xstrdup(result_detail(failure));
    result_clear(&entrant->record.result);
    entrant->record.result = result_of(failure->outcome, detail);
    struct result located = *failure;
    located.detail = entrant->record.result.detail;
    retire(final, entrant);
    if (!study->order.verify && entrant != final_reference(final)) {
        db_begin(study->results.db);
        if (other) {
            results_fail_alone(&study->results, entrant->record.config, &located, place);
            entrant->record.fingerprint = (struct fingerprint){0};
        } else {
            results_fail_family(&study->results, entrant->record.config, &located, place);
        }
        study_check_store(study);
    }
    free(detail);
    free(place);
}

void final_reject(struct final *final, struct entrant *entrant, const struct job *other,
                  enum outcome outcome, const char *detail)
{
    struct result failure = result_of(outcome, detail);
    final_fail(final, entrant, &failure, other);
    result_clear(&failure);
}

void final_on_result(struct final *final, const struct task *task, const struct result *result)
{
    size_t place = 0;
    while (place < count_timed(final) && final->entrants[place].task != task)
        place++;
    assert(place < count_timed(final));
    if (result->outcome == OUTCOME_OK)
        take_good_result(final, &final->entrants[place], result);
    else
        final_fail(final, &final->entrants[place], result, NULL);
}

bool final_is_outdated(const struct final *final)
{
    bool any_failed = false, any_new = false;
    for (size_t i = 0; i < final->count; i++)
        any_failed |= entrant_has_failed(&final->entrants[i]);
    if (!any_failed || final->study->order.verify)
        return false;
    struct record_list leaders = find_leaders(final->study);
    for (size_t i = 0; i < leaders.count; i++)
        any_new |= place_of(final, &leaders.items[i]) == final->count;
    record_list_clear(&leaders);
    return study_check_store(final->study) && any_new;
}
