/* Shares cores and devices between jobs. It knows a job only by what its pipeline could start. */
#ifndef ISOTUNE_DAEMON_SCHED_SCHEDULER_H
#define ISOTUNE_DAEMON_SCHED_SCHEDULER_H

#include "daemon/sched/device_queue.h"

struct scheduler {
    struct roster roster;
    TAILQ_HEAD(, device_queue) devices; /* each that a job has asked for */
    double last_pass_s;
};

void scheduler_init(struct scheduler *scheduler, struct executor *executor,
                    const struct settings *settings);
/* For when it has no job. */
void scheduler_clear(struct scheduler *scheduler);

/* The queue of that device, which is made if it is new. NULL if its lock cannot be opened. */
struct device_queue *scheduler_device(struct scheduler *scheduler, const struct device *device,
                                      struct err *err);
/* Whether it is paused, or any of its devices. */
bool scheduler_has_pause(const struct scheduler *scheduler);

/* Puts the order in the queue, with a pipeline that is not yet started. Borrows `order`. */
struct ticket *scheduler_add(struct scheduler *scheduler, const struct order *order,
                             struct preload *preload, struct err *err);
/* Frees the ticket and its pipeline, which must have no process. */
void scheduler_remove(struct scheduler *scheduler, struct ticket *ticket);

/*
 * Frees the GPUs that are idle for other daemons, admits the waiting jobs that fit on their
 * devices, and says which devices each job may use. The owners of new ones then start their
 * pipelines.
 */
void scheduler_begin_pass(struct scheduler *scheduler);
/* Looks after processes and locks, and with `may_start` starts whatever can start. */
void scheduler_dispatch(struct scheduler *scheduler, bool may_start);

#endif
