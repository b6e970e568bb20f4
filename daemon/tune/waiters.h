/* Those who wait for a job. It is cancelled when none is left who needs it. */
#ifndef ISOTUNE_DAEMON_TUNE_WAITERS_H
#define ISOTUNE_DAEMON_TUNE_WAITERS_H

#include <sys/queue.h>

#include "daemon/exec/executor.h"
#include "daemon/tune/budget.h"

struct tuning;

struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct waiters *among; /* NULL when it is not waiting */
    bool needs_job;        /* false for one that only watches */
    bool is_detached;
    struct budget budget;
    int64_t request; /* the stored detached request that this job serves, or 0 */
    void (*on_progress)(void *context, const struct tuning *tuning); /* may be NULL */
    void (*on_end)(void *context, const struct tuning *tuning);      /* it has left by then */
    void *context;
};

struct waiters {
    TAILQ_HEAD(, waiter) list;
    struct executor *executor;
    int reported_phase; /* -1 if somebody has had no report yet */
    double reported_s;
};

void waiters_init(struct waiters *waiters, struct executor *executor);
void waiters_add(struct waiters *waiters, struct waiter *waiter);
/* Does nothing if it is not waiting. */
void waiter_leave(struct waiter *waiter);

/* False if nobody needs the job. Otherwise `budget` is the most that any of them asked for. */
bool waiters_need(const struct waiters *waiters, struct budget *budget);
/* Whether a client is connected that needs the job. */
bool waiters_have_client(const struct waiters *waiters);
/* Reports progress if the phase has changed, or `every_s` have passed. */
void waiters_report(struct waiters *waiters, const struct tuning *tuning, int phase, double now_s,
                    double every_s);
/* Tells each that the job has ended. */
void waiters_answer(struct waiters *waiters, const struct tuning *tuning);

#endif
