/* One device as all jobs share it: its slot, its memory and the contexts on it. */
#ifndef ISOTUNE_DAEMON_TUNE_LANE_H
#define ISOTUNE_DAEMON_TUNE_LANE_H

#include <sys/queue.h>

#include "common/gpu_lock.h"
#include "common/job/device.h"
#include "daemon/process/process.h"

struct scheduler;

struct lane {
    TAILQ_ENTRY(lane) link;
    struct scheduler *scheduler;
    struct device device;
    struct runner *holder; /* of the slot */
    struct tuning *quiet;  /* its final has the device to itself: no other turn, no new context */
    struct gpu_lock lock;
    bool has_lock, wants_lock;
    bool memory_is_awaited; /* by a queued job, which later ones of busy users may not pass */
    double waiting_since_s; /* for another daemon to give up the lock; 0 if not */
    struct process *hold;
    bool hold_tried, hold_ready;
};

/* The lane of that device, made on first use; NULL if its lock cannot be opened. */
struct lane *lane_for(struct scheduler *scheduler, const struct device *device, struct err *err);
void lane_free(struct lane *lane);
/* Gives the slot to the job whose turn it is, and makes contexts ahead. */
void lane_advance(struct lane *lane);
void lane_release(struct lane *lane, const struct runner *runner);
/* Whether a queued job fits beside those that are running. Ask in the order of the queue. */
bool lane_has_room(struct lane *lane, const struct tuning *tuning);

#endif
