#include "daemon/tune/waiters.h"

void waiters_init(struct waiters *waiters, struct executor *executor)
{
    *waiters = (struct waiters){.executor = executor};
    TAILQ_INIT(&waiters->list);
}

void waiters_add(struct waiters *waiters, struct waiter *waiter)
{
    waiter->among = waiters;
    TAILQ_INSERT_TAIL(&waiters->list, waiter, link);
    waiters->reported_phase = -1;
    executor_wake(waiters->executor);
}

void waiter_leave(struct waiter *waiter)
{
    if (!waiter->among)
        return;
    TAILQ_REMOVE(&waiter->among->list, waiter, link);
    executor_wake(waiter->among->executor);
    waiter->among = NULL;
}

bool waiters_need(const struct waiters *waiters, struct budget *budget)
{
    bool is_needed = false;
    *budget = (struct budget){0};
    const struct waiter *waiter;
    TAILQ_FOREACH (waiter, &waiters->list, link) {
        is_needed |= waiter->needs_job;
        *budget = budget_max(*budget, waiter->budget);
    }
    return is_needed;
}

bool waiters_have_client(const struct waiters *waiters)
{
    const struct waiter *waiter;
    TAILQ_FOREACH (waiter, &waiters->list, link)
        if (waiter->needs_job && !waiter->is_detached)
            return true;
    return false;
}

void waiters_report(struct waiters *waiters, const struct tuning *tuning, int phase, double now_s,
                    double every_s)
{
    if (phase == waiters->reported_phase && now_s - waiters->reported_s < every_s)
        return;
    waiters->reported_s = now_s;
    waiters->reported_phase = phase;
    const struct waiter *waiter;
    TAILQ_FOREACH (waiter, &waiters->list, link)
        if (waiter->on_progress)
            waiter->on_progress(waiter->context, tuning);
}

void waiters_answer(struct waiters *waiters, const struct tuning *tuning)
{
    struct waiter *waiter;
    while ((waiter = TAILQ_FIRST(&waiters->list))) {
        waiter_leave(waiter);
        waiter->on_end(waiter->context, tuning);
    }
}
