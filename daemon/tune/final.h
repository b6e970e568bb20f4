/*
 * The final: the leaders of the search, the default and the previous winner, timed in turns. Each
 * entrant has one fresh process for all of its rounds, which catches a config that fails late. That
 * process then gets the second set of inputs, which catches one that remembers its answer.
 * A reference that is a launcher takes its turns too, but only for comparison.
 */
#ifndef ISOTUNE_DAEMON_TUNE_FINAL_H
#define ISOTUNE_DAEMON_TUNE_FINAL_H

#include "daemon/tune/ranking.h"
#include "daemon/tune/study.h"

enum {
    FINAL_FEWEST_LEADERS = 3,
    FINAL_LEADERS = 8,
    FINAL_ENTRANTS = FINAL_LEADERS + 3
};

struct entrant {
    struct record record; /* as stored; its result becomes the failure, if it fails here */
    struct task *task;    /* NULL once it has failed or the final is over */
    bool is_default, is_previous;
    double *samples, round_medians[FINAL_ROUNDS];
    size_t sample_count, rounds, suspect_rounds;
    struct timing timing; /* once it has had all its rounds */
    bool is_checked;      /* on the second set of inputs */
    char *varies;         /* as a result's */
};

struct final {
    struct study *study;
    struct entrant entrants[FINAL_ENTRANTS + 1];
    size_t count;
    bool times_reference;         /* as entrants[count], whose record has no config */
    const struct problem *second; /* borrowed; NULL if there is no second set */
    char *suspicion;              /* the first that a round reported */
};

/* Chooses the entrants, of whom there may be none. `previous` is the previous winner, or NULL. */
void final_choose(struct final *final, struct study *study, const uint32_t *previous);
/* Stores the failure, with the other problem that it showed at, which may be NULL. */
void final_fail(struct final *final, struct entrant *entrant, const struct result *failure,
                const struct job *other);
/* The same for a failure that no worker has reported. */
void final_reject(struct final *final, struct entrant *entrant, const struct job *other,
                  enum outcome outcome, const char *detail);
/* Adds a task for each entrant that has not failed, and for a reference that is to be timed. */
void final_start(struct final *final, const struct problem *second);
/* For when its tasks have been dropped. */
void final_clear(struct final *final);
/* Queues the next round. True, with all tasks dropped, once none is left. */
bool final_advance(struct final *final);
void final_on_result(struct final *final, const struct task *task, const struct result *result);
/* True if entrants have failed, and other configs would now be let in. */
bool final_is_outdated(const struct final *final);

/* NULL unless the reference was to be timed. It may have failed. */
const struct entrant *final_reference(const struct final *final);

bool entrant_has_failed(const struct entrant *entrant);

#endif
