#include "daemon/tune/trials.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/config.h"
#include "daemon/sched/device_queue.h"

static const double STRAGGLER_S = 2, STRAGGLER_TIMES_MEAN = 2.5;

struct trial {
    TAILQ_ENTRY(trial) link;
    struct task *task;
    bool is_forced;   /* no budget drops it */
    bool is_excluded; /* a default that breaks a constraint: timed for comparison, and cannot win */
    bool is_charged;  /* the strategy knows what its compile cost */
    bool is_screened; /* the store has no result of a duplicate */
};

void trials_init(struct trials *trials, struct study *study, struct searcher *searcher)
{
    *trials = (struct trials){.study = study, .searcher = searcher};
    TAILQ_INIT(&trials->flight);
}

void trials_clear(struct trials *trials)
{
    for (struct trial *trial = TAILQ_FIRST(&trials->flight), *next; trial; trial = next) {
        next = TAILQ_NEXT(trial, link);
        free(trial);
    }
    scores_clear(&trials->scores);
}

void trials_count_stored(struct trials *trials, const uint32_t *config, double time_ms,
                         bool is_duplicate)
{
    scores_add(&trials->scores, trials->study->job, config, time_ms, is_duplicate);
    searcher_tell(trials->searcher, config, time_ms);
    if (trials->on_filed)
        trials->on_filed(trials->context, config, time_ms, is_duplicate);
}

void trials_observe(struct trials *trials, trials_observer *on_filed, void *context)
{
    trials->on_filed = on_filed;
    trials->context = context;
}

static struct trial *trial_of(const struct trials *trials, const struct task *task)
{
    struct trial *trial;
    TAILQ_FOREACH (trial, &trials->flight, link)
        if (trial->task == task)
            break;
    return trial;
}

bool trials_own(const struct trials *trials, const struct task *task)
{
    return trial_of(trials, task) != NULL;
}

struct task *trials_first(const struct trials *trials)
{
    return TAILQ_EMPTY(&trials->flight) ? NULL : TAILQ_FIRST(&trials->flight)->task;
}

/* NULL if the config has a result, or the job has failed. */
static struct trial *find_or_add(struct trials *trials, const uint32_t *config)
{
    struct study *study = trials->study;
    struct trial *trial;
    TAILQ_FOREACH (trial, &trials->flight, link)
        if (config_same(study->job, trial->task->unit.config, config))
            return trial;
    bool is_stored = results_has(&study->results, config);
    struct task *task =
        study_check_store(study) && !is_stored ? study_add_task(study, config) : NULL;
    if (!task)
        return NULL;
    trial = xcalloc(1, sizeof *trial);
    trial->task = task;
    TAILQ_INSERT_TAIL(&trials->flight, trial, link);
    return trial;
}

void trials_add(struct trials *trials, const uint32_t *config)
{
    find_or_add(trials, config);
}

static void put_first(struct trials *trials, struct trial *trial, enum purpose purpose, int device)
{
    trial->is_forced = true;
    TAILQ_REMOVE(&trials->flight, trial, link);
    TAILQ_INSERT_HEAD(&trials->flight, trial, link);
    pipeline_assign(trials->study->pipeline, trial->task, purpose, device);
}

struct task *trials_force(struct trials *trials, const uint32_t *config)
{
    struct trial *trial = find_or_add(trials, config);
    if (trial && !trial->is_forced) {
        put_first(trials, trial, trial->task->purpose, trial->task->device);
        searcher_claim(trials->searcher, config);
        trial->is_excluded = config_broken_constraint(trials->study->job, config) != NULL;
    }
    return trial ? trial->task : NULL;
}

bool trials_insist(struct trials *trials, const uint32_t *config, bool is_urgent)
{
    struct trial *trial = find_or_add(trials, config);
    if (trial && is_urgent && trials_force(trials, config))
        pipeline_try_cache(trials->study->pipeline, trial->task);
    else if (trial)
        trial->is_forced = true;
    return trial;
}

void trials_take_back(struct trials *trials, struct task *task)
{
    put_first(trials, trial_of(trials, task), PURPOSE_SEARCH, ANY_DEVICE);
}

static void drop(struct trials *trials, struct trial *trial)
{
    TAILQ_REMOVE(&trials->flight, trial, link);
    pipeline_drop(trials->study->pipeline, trial->task);
    free(trial);
}

static void charge_compile(struct trials *trials, struct trial *trial, bool succeeded)
{
    const struct task *task = trial->task;
    if (trial->is_charged || !task->compile_s)
        return;
    trial->is_charged = true;
    /* An error cuts a compile short, which must not make the configs around it look cheap. */
    searcher_charge(trials->searcher, task->unit.config, task->compile_s, succeeded);
    trials->compile_total_s += task->compile_s;
    trials->compiles++;
}

/* An excluded config has no duplicates, so that no config that can win depends on its record. */
static struct fingerprint fingerprint_of(const struct trial *trial)
{
    return trial->is_excluded ? (struct fingerprint){0} : trial->task->fingerprint;
}

static bool are_duplicates(const struct trial *a, const struct trial *b)
{
    return !a->is_excluded && !b->is_excluded &&
           fingerprints_match(&a->task->fingerprint, &b->task->fingerprint);
}

/* `same_as` is the duplicate whose result this is, or NULL. */
static void file(struct trials *trials, struct trial *trial, const struct result *result,
                 const uint32_t *same_as)
{
    struct study *study = trials->study;
    const struct task *task = trial->task;
    struct record record = {.config = task->unit.config,
                            .result = *result,
                            .fingerprint = fingerprint_of(trial),
                            .is_excluded = trial->is_excluded,
                            .same_as = same_as,
                            .compile_s = task->compile_s,
                            .at_s = study->row.seconds};
    db_begin(study->results.db);
    results_put(&study->results, &record);
    jobs_save_seconds(study->results.db, study->row.id, study->row.seconds);
    if (study_check_store(study)) {
        study->tally->outcomes[result->outcome]++;
        if (*result->run.device && !same_as)
            device_queue_of(&study->pipeline->pools[task->ran_on])->outcomes[result->outcome]++;
        scores_watch_failures(&trials->scores, result);
        trials_count_stored(trials, record.config,
                            result->outcome == OUTCOME_OK ? result->time_ms : INFINITY,
                            same_as != NULL);
    }
    drop(trials, trial);
}

void trials_on_result(struct trials *trials, struct task *task, const struct result *result)
{
    struct trial *trial = trial_of(trials, task), *other;
    assert(trial);
    if (result->outcome == OUTCOME_COMPILE_TIMEOUT && task->ran_on == ANY_DEVICE)
        searcher_charge(trials->searcher, task->unit.config, result->limit_s, true);
    charge_compile(trials, trial, task->unit.binary != NULL);
    TAILQ_FOREACH (other, &trials->flight, link)
        other->is_screened &= !are_duplicates(other, trial);
    file(trials, trial, result, NULL);
}

/* True if the trial has been filed, with the result of a duplicate that ran before. */
static bool file_if_duplicate(struct trials *trials, struct trial *trial)
{
    struct study *study = trials->study;
    struct fingerprint fingerprint = fingerprint_of(trial);
    struct record original = {0};
    bool found = *fingerprint.binary && results_original(&study->results, &fingerprint, &original);
    found = study_check_store(study) && found;
    if (found)
        file(trials, trial, &original.result, original.config);
    record_clear(&original);
    return found;
}

static bool duplicate_is_queued(const struct trials *trials, const struct trial *trial)
{
    const struct trial *other;
    TAILQ_FOREACH (other, &trials->flight, link)
        if (other->task->is_queued && are_duplicates(other, trial))
            return true;
    return false;
}

void trials_advance(struct trials *trials)
{
    struct study *study = trials->study;
    for (struct trial *trial = TAILQ_FIRST(&trials->flight), *next;
         trial && !study_has_failed(study); trial = next) {
        next = TAILQ_NEXT(trial, link);
        struct task *task = trial->task;
        if (task->state != TASK_COMPILED)
            continue;
        charge_compile(trials, trial, true);
        if (task->purpose != PURPOSE_SEARCH || task->is_queued ||
            (!trial->is_screened && file_if_duplicate(trials, trial)))
            continue;
        trial->is_screened = true;
        /* Until the reference has run, any trial may yet be needed as the reference. */
        if (study_has_inputs(study, 0) && !duplicate_is_queued(trials, trial))
            pipeline_queue(study->pipeline, task);
    }
}

static bool may_be_dropped(const struct trial *trial)
{
    return !trial->is_forced && trial->task->purpose == PURPOSE_SEARCH &&
           trial->task->state != TASK_RUNNING;
}

static bool is_straggler(const struct trials *trials, const struct trial *trial)
{
    double seconds = trials->study->now_s - trial->task->compile_started_s;
    return trial->task->state == TASK_COMPILING && may_be_dropped(trial) && trials->compiles &&
           seconds > STRAGGLER_S &&
           seconds > STRAGGLER_TIMES_MEAN * trials->compile_total_s / (double)trials->compiles;
}

struct flight trials_count(const struct trials *trials)
{
    struct flight flight = {0};
    const struct trial *trial;
    TAILQ_FOREACH (trial, &trials->flight, link) {
        flight.all++;
        flight.uncompiled += trial->task->state < TASK_COMPILED;
        flight.compiled += trial->task->state == TASK_COMPILED;
        flight.forced += trial->is_forced;
        flight.passengers += trial->task->state == TASK_COMPILING && trial->task->is_passenger &&
                             trials->study->now_s - trial->task->compile_started_s > STRAGGLER_S;
        flight.stragglers += is_straggler(trials, trial);
    }
    return flight;
}

bool trials_trim(struct trials *trials, uint64_t room)
{
    struct flight flight = trials_count(trials);
    uint64_t count = room ? flight.all - flight.stragglers : flight.all;
    bool any = false;
    for (struct trial *trial = TAILQ_LAST(&trials->flight, trial_list), *previous;
         trial && count > room; trial = previous) {
        previous = TAILQ_PREV(trial, trial_list, link);
        if (!may_be_dropped(trial) || (room && is_straggler(trials, trial)))
            continue;
        drop(trials, trial);
        count--;
        any = true;
    }
    return any;
}

void trials_charge_unfinished(const struct trials *trials)
{
    const struct trial *trial;
    TAILQ_FOREACH (trial, &trials->flight, link)
        if (trial->task->state == TASK_COMPILING)
            searcher_charge(trials->searcher, trial->task->unit.config,
                            trials->study->now_s - trial->task->compile_started_s, false);
}
