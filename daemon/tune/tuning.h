/*
 * One job while the daemon works on it.
 *
 *   QUEUED --admitted--> PREPARE --reference ran--> SEARCH --budget or space spent--> FINAL
 *      |                    |                         |                                 |
 *      +--------------------+-------- an error -------+--------> ENDED <---- decided ---+
 *
 * The search's compiles already start in PREPARE, and a job in which no config runs goes from there
 * to a FINAL without entrants. All of this happens inside tuning_advance: a stage ends the job by
 * setting the study's error, and the job is torn down once the stages have returned.
 */
#ifndef ISOTUNE_DAEMON_TUNE_TUNING_H
#define ISOTUNE_DAEMON_TUNE_TUNING_H

#include "daemon/sched/scheduler.h"
#include "daemon/tune/closing.h"
#include "daemon/tune/drift.h"
#include "daemon/tune/waiters.h"

enum phase {
    PHASE_QUEUED,
    PHASE_PREPARE,
    PHASE_SEARCH,
    PHASE_FINAL,
    PHASE_ENDED
};

/* How much of the work on a problem one tuning does. A workload makes and frees the other two. */
enum part {
    PART_WHOLE,
    PART_SEARCH, /* tries what it is given, and ends without a final once `search_is_over` */
    PART_FINAL   /* closes the problem with the results that are stored */
};

struct tuning {
    TAILQ_ENTRY(tuning) link;
    struct scheduler *scheduler;
    struct ticket *ticket;
    enum phase phase;
    bool clock_runs; /* since the last pass; time spent waiting for other jobs is not counted */
    struct waiters waiters;
    struct workload_run *workload; /* or NULL. It then leaves the stages below idle. */
    enum part part;
    bool search_is_over;

    struct study study;
    struct exploration exploration;
    struct reference_state reference;
    struct health health;
    struct drift drift;
    struct closing closing;
    uint32_t *previous_winner; /* or NULL */
};

/* Queues the job, and takes over all that `order` holds, whether or not it succeeds. */
struct tuning *tuning_new(struct scheduler *scheduler, struct db *db, struct tally *tally,
                          struct order *order, struct preload *preload, double now_s,
                          struct err *err);
/* For one problem of the host's workload, on the host's pipeline. Borrows all that `order` holds.
 */
struct tuning *tuning_new_member(const struct tuning *host, const struct order *order,
                                 size_t problem, enum part part);
/* For when it has ended and has no work out. */
void tuning_free(struct tuning *tuning);

/* Takes the results that have come, and decides what to measure next. */
void tuning_advance(struct tuning *tuning, double now_s);
/* Takes the results that have come. Ends the job with `why`, or with `may_wait` once it has no
 * slot. */
void tuning_stop(struct tuning *tuning, double now_s, const struct err *why, bool may_wait);
/* For after the scheduler has started what it can: runs the job's clock and reports progress. */
void tuning_end_pass(struct tuning *tuning);
bool tuning_has_work_out(const struct tuning *tuning);

/* Steps of tuning_advance that a workload takes for its host. */
void tuning_heed_waiters(struct tuning *tuning);
void tuning_drop_force(const struct tuning *tuning);
void tuning_end(struct tuning *tuning);

#endif
