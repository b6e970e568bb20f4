/* The configs of a search that are in the pipeline, from their compile to their stored result. */
#ifndef ISOTUNE_DAEMON_TUNE_TRIALS_H
#define ISOTUNE_DAEMON_TUNE_TRIALS_H

#include "daemon/tune/scores.h"
#include "daemon/tune/searcher.h"
#include "daemon/tune/study.h"

typedef void trials_observer(void *context, const uint32_t *config, double time_ms,
                             bool is_duplicate);

struct trials {
    struct study *study;
    struct searcher *searcher;            /* borrowed; it is told of every result and compile */
    TAILQ_HEAD(trial_list, trial) flight; /* forced ones first, then the oldest */
    struct scores scores;
    double compile_total_s;
    uint64_t compiles;
    trials_observer *on_filed; /* may be NULL */
    void *context;
};

/*
 * The trials in flight, counted. A straggler's compile is taking far longer than the usual. A
 * passenger waits for another's slow compile, and so keeps no core busy.
 */
struct flight {
    uint64_t all, uncompiled, compiled, forced, stragglers, passengers;
};

void trials_init(struct trials *trials, struct study *study, struct searcher *searcher);
/* For when the pipeline has dropped their tasks. */
void trials_clear(struct trials *trials);
/* Counts a result of an earlier run. A failure has an infinite time. */
void trials_count_stored(struct trials *trials, const uint32_t *config, double time_ms,
                         bool is_duplicate);

/* Adds a trial of that config, unless it has one, or a result. */
void trials_add(struct trials *trials, const uint32_t *config);
/* The same, first in line and whatever the budget says. Returns its task, or NULL. */
struct task *trials_force(struct trials *trials, const uint32_t *config);
/* Likewise, but in its turn unless it `is_urgent`. False if it has a result, or the job has failed.
 */
bool trials_insist(struct trials *trials, const uint32_t *config, bool is_urgent);
/* Calls back with each result from now on. A failure has an infinite time. */
void trials_observe(struct trials *trials, trials_observer *on_filed, void *context);
/* The task of the trial that is first in line, or NULL. */
struct task *trials_first(const struct trials *trials);
bool trials_own(const struct trials *trials, const struct task *task);
/* A trial may be given another purpose for a while. This makes it a forced trial again. */
void trials_take_back(struct trials *trials, struct task *task);

/* Files compiled trials whose duplicate has a result, and queues the others. */
void trials_advance(struct trials *trials);
/* Stores the result and drops the task. */
void trials_on_result(struct trials *trials, struct task *task, const struct result *result);

struct flight trials_count(const struct trials *trials);
/* Drops the newest until `room` are left, apart from stragglers. True if it dropped any. */
bool trials_trim(struct trials *trials, uint64_t room);
/* Tells the strategy what the unfinished compiles have cost so far. */
void trials_charge_unfinished(const struct trials *trials);

#endif
