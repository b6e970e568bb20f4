/*
 * One job's workers on one device. A worker is a process with a context. It is started ahead of
 * need, and is bound to a task only when that runs, or is a finalist or a sentinel.
 *
 *   STARTING --ready--> IDLE --slot--> BUSY --result--> LEAVING --reaped--> gone
 *                        ^--------------+ (after a good result: of those two, or under reuse)
 *
 * In a workload, a worker also waits for its config's run at the next problem.
 */
#ifndef ISOTUNE_DAEMON_EXEC_POOL_H
#define ISOTUNE_DAEMON_EXEC_POOL_H

#include "daemon/exec/narrowing.h"
#include "daemon/exec/task.h"

/* A job's tasks, and what it takes to run them. Its pipeline owns this, and its pools share it. */
struct work {
    struct executor *executor;
    const struct order *order;
    struct workspace *workspace;
    struct trouble trouble;
    struct task_list tasks; /* the most urgent first */
    double memory_bytes;    /* that the job needs on each device */
    int contexts_ahead;
    struct narrowing narrowing;
};

/* What the scheduler lets a job do on a device. */
enum pool_access {
    POOL_OPEN,
    POOL_SHUNNED, /* only the tasks that must run there */
    POOL_WARMING, /* contexts, but no run */
    POOL_CLOSED   /* nothing, and its workers leave once none of them is at work */
};

struct pool {
    struct work *work;
    const struct device *device;
    int index; /* by which tasks name it */
    enum pool_access access;
    TAILQ_HEAD(, worker) workers;
    struct prepared *prepared; /* the inputs of each problem whose reference has run here */
    size_t prepared_count;
    int foreseen_tasks; /* that are not there yet, but whose contexts may be made already */
};

/* Workers, counted. A spare one has run nothing and is promised to no task. */
struct census {
    int all, starting, spare, leaving, stuck, holding_slot;
};

/* The task that compiles that for the runs at `job`'s problem, or NULL. */
const struct task *work_support(const struct work *work, enum unit_kind kind,
                                const struct job *job);

void pool_init(struct pool *pool, struct work *work, const struct device *device, int index);
/* With their workers. For two of one job, before it has run anything. */
void pool_swap_devices(struct pool *a, struct pool *b);
/* For when its workers have gone. */
void pool_drop_inputs(struct pool *pool);
/* Workers that have them mapped keep their memory. */
void pool_drop_problem(struct pool *pool, const struct problem *problem);
void pool_drop_member(struct pool *pool, size_t member);
bool pool_has_inputs(const struct pool *pool, const struct problem *problem);
/* Adds its workers to `census`. */
void pool_count(const struct pool *pool, struct census *census);

/* Gives finalists their workers, and sends away those that can be of no more use. */
void pool_advance(struct pool *pool);
/* False while it is closed. */
bool pool_has_finalists(const struct pool *pool);
/* True if it has finalists, and each has its worker. */
bool pool_is_lined_up(const struct pool *pool);

bool pool_wants_worker(const struct pool *pool);
void pool_start_worker(struct pool *pool);
/* The task that would run if the job had the slot now, or NULL. */
struct task *pool_next_run(const struct pool *pool, bool finalists_may_run);
/* Its worker holds the slot until the device is idle again. */
void pool_run(struct pool *pool, struct task *task);

/* Parts a worker from its task and sends it away, killing it if it is at work. */
void pool_release_worker(struct worker *worker);
void pool_kill_workers(struct pool *pool);
void pool_assert_invariants(const struct pool *pool);

#endif
