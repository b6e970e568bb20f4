#include "daemon/tune/tuner.h"

#include <assert.h>

#include "daemon/tune/workload_run.h"

/* No event marks the end of a budget's seconds, of a back-off or of a drain. */
static const double TICK_S = 0.05;

void tuner_init(struct tuner *tuner, struct executor *executor, struct db *db,
                const struct settings *settings)
{
    *tuner = (struct tuner){.executor = executor, .db = db};
    scheduler_init(&tuner->scheduler, executor, settings);
    TAILQ_INIT(&tuner->jobs);
}

void tuner_clear(struct tuner *tuner)
{
    assert(tuner_is_idle(tuner));
    scheduler_clear(&tuner->scheduler);
}

bool tuner_is_idle(const struct tuner *tuner)
{
    return TAILQ_EMPTY(&tuner->jobs);
}

static void stop(struct tuning *tuning, double now_s, const struct err *why, bool may_wait)
{
    if (tuning->workload)
        workload_run_stop(tuning->workload, now_s, why, may_wait);
    else
        tuning_stop(tuning, now_s, why, may_wait);
}

static void free_job(struct tuning *tuning)
{
    workload_run_free(tuning->workload);
    tuning_free(tuning);
}

struct tuning *tuner_add(struct tuner *tuner, struct order *order, struct preload *preload,
                         struct err *err)
{
    struct tuning *tuning = tuning_new(&tuner->scheduler, tuner->db, &tuner->tally, order, preload,
                                       executor_now_s(tuner->executor), err);
    if (tuning && tuning->study.order.member_count && !workload_run_attach(tuning, err)) {
        free_job(tuning);
        return NULL;
    }
    if (tuning)
        TAILQ_INSERT_TAIL(&tuner->jobs, tuning, link);
    return tuning;
}

struct tuning *tuner_next(const struct tuner *tuner, const struct tuning *after)
{
    struct tuning *next = after ? TAILQ_NEXT(after, link) : TAILQ_FIRST(&tuner->jobs);
    while (next && next->phase == PHASE_ENDED)
        next = TAILQ_NEXT(next, link);
    return next;
}

struct tuning *tuner_find(const struct tuner *tuner, int64_t row)
{
    struct tuning *tuning = row ? tuner_next(tuner, NULL) : NULL;
    while (tuning && tuning->study.row.id != row &&
           !(tuning->workload && workload_run_has_row(tuning->workload, row)))
        tuning = tuner_next(tuner, tuning);
    return tuning;
}

void tuner_cancel(struct tuner *tuner, struct tuning *tuning, const struct err *why)
{
    stop(tuning, executor_now_s(tuner->executor), why, false);
    waiters_answer(&tuning->waiters, tuning);
}

void tuner_drain(struct tuner *tuner, const struct err *why, double seconds)
{
    tuner->draining = *why;
    tuner->drain_until_s = executor_now_s(tuner->executor) + seconds;
    executor_wake(tuner->executor);
}

/* An answered waiter may add a job, which goes to the end of the list. */
static void see_off_ended_jobs(struct tuner *tuner)
{
    for (struct tuning *tuning = TAILQ_FIRST(&tuner->jobs), *next; tuning; tuning = next) {
        next = TAILQ_NEXT(tuning, link);
        if (tuning->phase != PHASE_ENDED)
            continue;
        waiters_answer(&tuning->waiters, tuning);
        if (tuning_has_work_out(tuning) ||
            (tuning->workload && workload_run_has_work_out(tuning->workload)))
            continue;
        TAILQ_REMOVE(&tuner->jobs, tuning, link);
        free_job(tuning);
    }
}

void tuner_pass(struct tuner *tuner, double now_s)
{
    bool is_draining = tuner->draining.code != ERR_NONE;
    for (struct tuning *tuning = NULL; (tuning = tuner_next(tuner, tuning));)
        tuning->ticket->is_awaited = waiters_have_client(&tuning->waiters);
    scheduler_begin_pass(&tuner->scheduler);
    for (struct tuning *tuning = NULL; (tuning = tuner_next(tuner, tuning));) {
        if (is_draining)
            stop(tuning, now_s, &tuner->draining, now_s < tuner->drain_until_s);
        else if (tuning->workload)
            workload_run_advance(tuning->workload, now_s);
        else
            tuning_advance(tuning, now_s);
    }
    scheduler_dispatch(&tuner->scheduler, !is_draining);
    for (struct tuning *tuning = NULL; (tuning = tuner_next(tuner, tuning));)
        tuning_end_pass(tuning);
    see_off_ended_jobs(tuner);
    if (!tuner_is_idle(tuner))
        executor_wake_within(tuner->executor, TICK_S);
}
