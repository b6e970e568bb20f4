/*
 * All of a daemon's jobs. Events only change state and ask for a pass. A pass lets each job take
 * its results and add tasks, and then lets the scheduler start whatever can start, so no callback
 * ever re-enters another.
 */
#ifndef ISOTUNE_DAEMON_TUNE_TUNER_H
#define ISOTUNE_DAEMON_TUNE_TUNER_H

#include "daemon/tune/tuning.h"

struct tuner {
    struct executor *executor;
    struct db *db;
    struct scheduler scheduler;
    TAILQ_HEAD(, tuning) jobs; /* the oldest first; ended ones until their processes have gone */
    struct tally tally;
    struct err draining; /* once set, nothing starts and jobs end with this error */
    double drain_until_s;
};

void tuner_init(struct tuner *tuner, struct executor *executor, struct db *db,
                const struct settings *settings);
/* For when it is idle. */
void tuner_clear(struct tuner *tuner);
bool tuner_is_idle(const struct tuner *tuner);
void tuner_pass(struct tuner *tuner, double now_s);

/* As tuning_new. The job is cancelled unless it has a waiter by the next pass. */
struct tuning *tuner_add(struct tuner *tuner, struct order *order, struct preload *preload,
                         struct err *err);
/* Ends the job and answers its waiters before it returns. Not for use inside a pass. */
void tuner_cancel(struct tuner *tuner, struct tuning *tuning, const struct err *why);
/* Gives runs that hold a slot up to `seconds` to finish, then ends every job with `why`. */
void tuner_drain(struct tuner *tuner, const struct err *why, double seconds);

/* Walks the jobs that have not ended: start with NULL. */
struct tuning *tuner_next(const struct tuner *tuner, const struct tuning *after);
/* The job that is tuning that stored row, or NULL. */
struct tuning *tuner_find(const struct tuner *tuner, int64_t row);

#endif
