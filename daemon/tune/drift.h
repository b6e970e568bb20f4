/*
 * Noticing that a device was slow for a stretch of the search, and timing that stretch again.
 *
 * The first config that works on a device is its sentinel, and is timed again every few results. A
 * result is disturbed if the reading before or after it is clearly slower than the lowest of all.
 * When the search is over, the disturbed results are taken again, under the same watch.
 */
#ifndef ISOTUNE_DAEMON_TUNE_DRIFT_H
#define ISOTUNE_DAEMON_TUNE_DRIFT_H

#include "daemon/tune/study.h"

struct drift {
    struct study *study;
    size_t sharers; /* how many problems of a workload each have a sentinel; 0 for a job alone */
    struct watch *watches;      /* one for each device */
    struct config_list retakes; /* that have not been started */
    size_t retaking;            /* tasks that are out */
    int passes;                 /* of retakes, so far */
    bool is_over;
    bool is_suspect; /* a result that might have been the best was disturbed every time */
};

void drift_init(struct drift *drift, struct study *study);
/* For when the pipeline has stopped. */
void drift_clear(struct drift *drift);

/* Sees each result of the search. */
void drift_observe(struct drift *drift, const struct task *task, const struct result *result);
/* Takes the result of a sentinel or a retake. */
void drift_on_result(struct drift *drift, struct task *task, const struct result *result);
/* Starts the readings that are due. */
void drift_advance(struct drift *drift);
/* For when the search is over. True, with all tasks dropped, once nothing is left to take again. */
bool drift_settle(struct drift *drift);

#endif
