/*
 * One device as all jobs share it. It has one slot: only the worker that holds it launches, and on
 * a GPU only under the machine-wide lock.
 */
#ifndef ISOTUNE_DAEMON_SCHED_DEVICE_QUEUE_H
#define ISOTUNE_DAEMON_SCHED_DEVICE_QUEUE_H

#include "daemon/sched/roster.h"
#include "daemon/sched/strangers.h"

struct device_queue {
    TAILQ_ENTRY(device_queue) link;
    struct roster *roster;
    struct device device;
    struct gpu *gpu; /* NULL for the host */
    /* A job whose finalists are lined up has the device to itself: no other run, no new context. */
    const struct ticket *reserved_for;
    bool has_lock, wants_lock;
    double lock_wanted_since_s; /* 0 unless another daemon has the lock */
    /* By a waiting job, which later jobs of busy users may not pass if they have that rank. */
    bool memory_is_awaited[RANK_COUNT];
    bool is_paused;
    struct strangers strangers; /* watched only while a job has a choice, or may wait */

    struct ticket *slot_holder; /* as of `slot_counted_s`; or NULL */
    double slot_counted_s;

    /* Since the daemon started. */
    uint64_t outcomes[OUTCOME_COUNT]; /* of the candidates that ran here; their jobs count them */
    uint64_t admitted_jobs;
    double queued_s; /* that those jobs waited for admission */
    double slot_s;
};

/* NULL if the GPU's lock cannot be opened. */
struct device_queue *device_queue_new(struct roster *roster, const struct device *device,
                                      struct err *err);
void device_queue_free(struct device_queue *queue);
struct device_queue *device_queue_of(const struct pool *pool);

/* Gives up a lock that is no longer needed, and fails the jobs of a hung device. */
void device_queue_begin_pass(struct device_queue *queue);
/* Whether a waiting job fits beside the admitted ones. Ask in the order of arrival. */
bool device_queue_has_room(struct device_queue *queue, const struct ticket *ticket);
/* With `may_start`, gives the slot to the job whose turn it is, and has contexts made ahead. */
void device_queue_dispatch(struct device_queue *queue, bool may_start);
bool device_queue_is_busy(const struct device_queue *queue);

#endif
