#include "daemon/tune/tuning.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/mem.h"
#include "daemon/store/dependencies.h"
#include "daemon/tune/history.h"

static const double REPORT_EVERY_S = 0.1, REPORT_QUEUED_EVERY_S = 1;

static bool open_row(struct study *study, struct err *err)
{
    const struct order *order = &study->order;
    struct db *db = study->results.db;
    if (order->verify || order->member_count) {
        job_row_init_unstored(&study->row);
        return true;
    }
    study->results.id = jobs_add(db, order->owner, order->parts, order->about, study->job->json);
    jobs_load(db, study->results.id, &study->row);
    return db_check(db, err);
}

static struct tuning *allocate(struct scheduler *scheduler, struct db *db, struct tally *tally,
                               const struct order *order, double now_s)
{
    struct tuning *tuning = xcalloc(1, sizeof *tuning);
    tuning->scheduler = scheduler;
    waiters_init(&tuning->waiters, scheduler->roster.executor);
    tuning->study = (struct study){.order = *order,
                                   .job = order->job,
                                   .problem = {.job = order->job},
                                   .budget = budget_of(order->job),
                                   .results = {.db = db, .job = order->job},
                                   .settings = scheduler->roster.settings,
                                   .tally = tally,
                                   .now_s = now_s};
    return tuning;
}

static void init_stages(struct tuning *tuning)
{
    struct study *study = &tuning->study;
    const struct roster *roster = &tuning->scheduler->roster;
    study->pipeline = tuning->ticket->pipeline;
    uint64_t seed = history_seed(study);
    summary_set_search(&study->row, study->job->search.strategy, seed);
    exploration_init(&tuning->exploration, study, roster->executor, seed,
                     (uint64_t)roster->settings->compile_jobs);
    health_init(&tuning->health, study, &tuning->exploration.trials.scores, &tuning->reference);
    drift_init(&tuning->drift, study);
}

struct tuning *tuning_new(struct scheduler *scheduler, struct db *db, struct tally *tally,
                          struct order *order, struct preload *preload, double now_s,
                          struct err *err)
{
    struct tuning *tuning = allocate(scheduler, db, tally, order, now_s);
    *order = (struct order){0};
    tuning->ticket = scheduler_add(scheduler, &tuning->study.order, preload, err);
    if (!tuning->ticket || !open_row(&tuning->study, err)) {
        tuning_free(tuning);
        return NULL;
    }
    init_stages(tuning);
    return tuning;
}

struct tuning *tuning_new_member(const struct tuning *host, const struct order *order,
                                 size_t problem, enum part part)
{
    struct tuning *tuning = allocate(host->scheduler, host->study.results.db, host->study.tally,
                                     order, host->study.now_s);
    struct study *study = &tuning->study;
    tuning->part = part;
    tuning->ticket = host->ticket;
    study->problem.member = problem + 1;
    study->budget.seconds = INFINITY;
    study->budget.patience = UINT64_MAX;
    study->results.id = order->stored;
    jobs_load(study->results.db, order->stored, &study->row);
    if (!study_check_store(study) || !study->row.id) {
        study_fail(study, ERR_MACHINE, "the job has gone from the store");
        job_row_clear(&study->row);
        job_row_init_unstored(&study->row);
    }
    init_stages(tuning);
    tuning->exploration.is_led = true;
    return tuning;
}

void tuning_free(struct tuning *tuning)
{
    closing_clear(&tuning->closing);
    drift_clear(&tuning->drift);
    health_clear(&tuning->health);
    reference_clear(&tuning->reference);
    exploration_clear(&tuning->exploration);
    job_row_clear(&tuning->study.row);
    if (tuning->part == PART_WHOLE && tuning->ticket)
        scheduler_remove(tuning->scheduler, tuning->ticket);
    if (tuning->part == PART_WHOLE)
        order_clear(&tuning->study.order);
    free(tuning->previous_winner);
    free(tuning);
}

/* The old results are gone now, so a restart of the daemon must keep the new ones. */
void tuning_drop_force(const struct tuning *tuning)
{
    const struct waiter *waiter;
    TAILQ_FOREACH (waiter, &tuning->waiters.list, link)
        if (tuning->study.order.force)
            detached_drop_force(tuning->study.results.db, waiter->request);
}

static void take_up_history(struct tuning *tuning)
{
    struct study *study = &tuning->study;
    db_begin(study->results.db);
    tuning->previous_winner = history_take_up(&tuning->exploration, &tuning->health);
    tuning_drop_force(tuning);
    study_check_store(study);
}

static void warn_of_source(struct study *study)
{
    struct string_list warnings = {0};
    workspace_review(study->pipeline->work.workspace, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        study_warn(study, "%s", warnings.items[i]);
    string_list_clear(&warnings);
}

static void begin(struct tuning *tuning)
{
    struct study *study = &tuning->study;
    tuning->phase = PHASE_PREPARE;
    if (tuning->part == PART_WHOLE) {
        log_info("%s %s: %s on %s for uid %u", study->job->name, job_row_id(&study->row).text,
                 study->order.verify ? "verifying" : "tuning", study->job->device.name,
                 (unsigned)study->order.owner);
        pipeline_start(study->pipeline);
    }
    if (!study->order.verify)
        take_up_history(tuning);
    reference_init(&tuning->reference, &tuning->exploration);
    exploration_begin(&tuning->exploration);
    warn_of_source(study);
    for (size_t i = 0; i < study->order.device_count; i++)
        if (study_device(study, i)->mps)
            study_warn(study, "MPS is on, so faults are not isolated: one config's fault can end "
                              "every client of the GPU");
}

static void on_result(struct tuning *tuning, struct task *task, const struct result *result)
{
    /* A panel's references would repeat, or belie, what was said of the job's own. */
    bool is_own = !task->unit.problem.id || task->purpose == PURPOSE_FINAL;
    for (size_t i = 0; is_own && i < result->warnings.count; i++)
        study_warn(&tuning->study, "%s", result->warnings.items[i]);
    health_observe(&tuning->health, task, result);
    switch (task->purpose) {
    case PURPOSE_REFERENCE:
        if (result->is_poisoned)
            history_withdraw_earlier(&tuning->study, true);
        reference_on_result(&tuning->reference, result);
        break;
    case PURPOSE_SEARCH:
        drift_observe(&tuning->drift, task, result);
        trials_on_result(&tuning->exploration.trials, task, result);
        break;
    case PURPOSE_FINAL:
        final_on_result(&tuning->closing.final, task, result);
        break;
    case PURPOSE_HEALTH:
    case PURPOSE_HEALTH_PREPARE:
        health_on_result(&tuning->health, task, result);
        break;
    case PURPOSE_SENTINEL:
    case PURPOSE_RETAKE:
        drift_on_result(&tuning->drift, task, result);
        break;
    case PURPOSE_PANEL_PREPARE:
    case PURPOSE_PANEL:
        panel_on_result(task, result);
        break;
    case PURPOSE_SUPPORT:
        assert(!"the pipeline keeps this task to itself");
    }
}

static void store_dependencies(struct study *study)
{
    cJSON *dependencies = workspace_take_dependencies(study->pipeline->work.workspace);
    if (dependencies && study->row.id) {
        dependencies_add(study->results.db, study->row.id, dependencies, false);
        study_check_store(study);
    }
    cJSON_Delete(dependencies);
}

/* All that has happened since the last pass: time, results, and trouble with the machine. */
static void take_news(struct tuning *tuning, double now_s)
{
    struct study *study = &tuning->study;
    if (tuning->clock_runs)
        study->row.seconds += now_s - study->now_s;
    study->now_s = now_s;
    store_dependencies(study);
    if (tuning->ticket->has_waited_in_vain && tuning->phase != PHASE_QUEUED)
        study_warn(study, "another program was still using the GPU when the wait for it ran out");

    struct task *task;
    struct result result;
    while (!study_has_failed(study) &&
           (task = pipeline_take_result(study->pipeline, study->problem.member, &result))) {
        on_result(tuning, task, &result);
        result_clear(&result);
    }

    const struct trouble *trouble = &study->pipeline->work.trouble;
    if (!trouble->error.code || study_has_failed(study))
        return;
    if (!trouble->may_pass)
        study->error = trouble->error;
    else if (trouble->error_stage == STAGE_RUN)
        health_end_job(&tuning->health, trouble->error.msg);
    else
        study_fail_blameless(study, trouble->error.msg);
    validation_locate(&tuning->closing.validation, &study->error);
}

/* True if that was all of its part. */
static bool advance_search(struct tuning *tuning)
{
    struct study *study = &tuning->study;
    if (!exploration_take_news(&tuning->exploration))
        return false;
    reference_advance(&tuning->reference);
    exploration_advance(&tuning->exploration);
    if (study_has_inputs(study, 0))
        tuning->phase = PHASE_SEARCH;
    /* The second set is made while the last trials run. */
    if (tuning->phase == PHASE_SEARCH && tuning->part != PART_SEARCH &&
        tuning->exploration.trials.scores.best && exploration_is_ending(&tuning->exploration))
        second_set_advance(&tuning->closing.second, &tuning->reference);
    if (study_has_failed(study) || tuning->reference.task ||
        (tuning->part == PART_SEARCH && !tuning->search_is_over) ||
        !exploration_is_over(&tuning->exploration) || !drift_settle(&tuning->drift)) {
        health_advance(&tuning->health);
        drift_advance(&tuning->drift);
        return false;
    }
    if (tuning->part == PART_SEARCH)
        return health_settle(&tuning->health);
    tuning->phase = PHASE_FINAL;
    closing_begin(&tuning->closing, &tuning->reference, &tuning->health, tuning->previous_winner);
    return false;
}

/* The end of the job commits this, so that a decision is stored whole or not at all. */
static void decide(struct tuning *tuning)
{
    struct study *study = &tuning->study;
    const struct exploration *exploration = &tuning->exploration;
    db_begin(study->results.db);
    struct decision decision = closing_decide(&tuning->closing, tuning->drift.is_suspect);
    decision.stopped_by = exploration_stopped_by(exploration);
    decision.spent_patience = exploration->is_out_of_patience ? study->budget.patience : 0;
    decision.covers_space = exploration_covered_space(exploration) && !study->order.shard_count;
    summary_decide(&study->row, study->job, &decision);
    history_withdraw_earlier(study, !decision.winner.config);
    if (!decision.winner.config)
        summary_no_config(&study->error, study->row.summary,
                          (int64_t)exploration->trials.scores.tried);
    decision_clear(&decision);
}

/* True once the job has its answer. */
static bool advance_final(struct tuning *tuning)
{
    if (!closing_advance(&tuning->closing))
        return false;
    if (!tuning->study.order.verify)
        decide(tuning);
    return true;
}

/*
 * A GPU's driver would be idle while the last trials run, so it makes the first contexts of the
 * final then. But not during a compile, which can take minutes: other jobs could make fewer ahead.
 */
static void give_hints(const struct tuning *tuning)
{
    const struct trials *trials = &tuning->exploration.trials;
    const struct scores *scores = &trials->scores;
    bool is_near = tuning->phase < PHASE_FINAL && tuning->part != PART_SEARCH &&
                   tuning->exploration.survey && tuning->study.job->device.gpu &&
                   !trials_count(trials).uncompiled;
    uint64_t good = is_near ? scores->tried - scores->failed : 0;
    pipeline_hint(tuning->study.pipeline, tuning->study.problem.member,
                  scores->best ? scores->best_ms : INFINITY,
                  good < FINAL_FEWEST_LEADERS ? (int)good : FINAL_FEWEST_LEADERS);
}

static void log_end(const struct study *study, const struct ticket *ticket)
{
    (study->error.code == ERR_MACHINE ? log_error : log_info)(
        "%s %s: uid %u, %.1f s in all, %.1f s queued, %.1f s in a slot: %s", study->job->name,
        job_row_id(&study->row).text, (unsigned)ticket->owner, study->now_s - ticket->added_s,
        ticket->queued_s, ticket->slot_s, study->error.code ? study->error.msg : "done");
}

/* The one place where a job is torn down. Its memory stays until its processes have gone. */
void tuning_end(struct tuning *tuning)
{
    struct study *study = &tuning->study;
    struct err err;
    if (tuning->phase != PHASE_QUEUED && study->row.id)
        summary_save_with_counts(study->results.db, &study->row);
    if (!db_check(study->results.db, &err) && study->error.code != ERR_MACHINE)
        study->error = err;
    tuning->phase = PHASE_ENDED;
    if (tuning->part != PART_WHOLE) {
        pipeline_forget(study->pipeline, study->problem.member);
        return;
    }
    pipeline_stop(study->pipeline);
    study->tally->machine_errors += study->error.code == ERR_MACHINE;
    log_end(study, tuning->ticket);
}

static void assert_invariants(const struct tuning *tuning)
{
    const struct study *study = &tuning->study;
    enum phase phase = tuning->phase;
    assert(phase != PHASE_ENDED && (!study_has_failed(study) || phase == PHASE_QUEUED));
    assert((phase == PHASE_QUEUED && tuning->part == PART_WHOLE) ==
           (study->pipeline->state == PIPELINE_NEW));
    assert(phase == PHASE_QUEUED || tuning->ticket->is_admitted);
    assert(phase != PHASE_SEARCH || (study_has_inputs(study, 0) && tuning->reference.is_chosen));
    assert(phase == PHASE_FINAL || !tuning->closing.final.count);
    assert(phase != PHASE_FINAL ||
           (!tuning->reference.task && !trials_first(&tuning->exploration.trials)));
    assert(!tuning->closing.final.count || study_has_inputs(study, 0));
}

void tuning_heed_waiters(struct tuning *tuning)
{
    struct study *study = &tuning->study;
    struct budget wanted;
    if (waiters_need(&tuning->waiters, &wanted))
        study->budget = budget_min(study->budget, wanted);
    else
        study_fail(study, ERR_CANCELLED,
                   "the job stopped when its last client left; its results are kept");
}

void tuning_advance(struct tuning *tuning, double now_s)
{
    struct study *study = &tuning->study;
    assert_invariants(tuning);
    take_news(tuning, now_s);
    if (tuning->part == PART_WHOLE)
        tuning_heed_waiters(tuning);
    if (tuning->phase == PHASE_QUEUED && tuning->ticket->is_admitted && !study_has_failed(study))
        begin(tuning);
    bool is_done = tuning->phase != PHASE_QUEUED && tuning->phase < PHASE_FINAL &&
                   !study_has_failed(study) && advance_search(tuning);
    is_done |= tuning->phase == PHASE_FINAL && !study_has_failed(study) && advance_final(tuning);
    if (is_done || study_has_failed(study))
        tuning_end(tuning);
    else
        give_hints(tuning);
}

void tuning_stop(struct tuning *tuning, double now_s, const struct err *why, bool may_wait)
{
    struct study *study = &tuning->study;
    assert_invariants(tuning);
    take_news(tuning, now_s);
    if (!may_wait || !pipeline_census(study->pipeline).holding_slot)
        study_fail(study, why->code, "%s", why->msg);
    if (study_has_failed(study))
        tuning_end(tuning);
}

void tuning_end_pass(struct tuning *tuning)
{
    const struct study *study = &tuning->study;
    tuning->clock_runs =
        pipeline_is_working(study->pipeline) || searcher_is_busy(tuning->exploration.searcher);
    bool stands_still = tuning->phase == PHASE_QUEUED || tuning->ticket->delay;
    waiters_report(&tuning->waiters, tuning, (int)tuning->phase, study->now_s,
                   stands_still ? REPORT_QUEUED_EVERY_S : REPORT_EVERY_S);
}

bool tuning_has_work_out(const struct tuning *tuning)
{
    return pipeline_has_processes(tuning->study.pipeline) ||
           searcher_is_busy(tuning->exploration.searcher);
}
