/* Shares cores and devices between jobs. */
#ifndef ISOTUNE_DAEMON_TUNE_SCHEDULER_H
#define ISOTUNE_DAEMON_TUNE_SCHEDULER_H

#include "common/job/outcome.h"
#include "daemon/process/supervisor.h"
#include "daemon/settings.h"
#include "daemon/store/state.h"

/*
 * Events only change state and poke the scheduler. Its next pass looks at all jobs and starts
 * whatever can start, so no callback ever re-enters another.
 */

struct tuning;
enum turn {
    TURN_COMPILE,
    TURN_CONTEXT,
    TURN_RUN,
    TURN_KINDS
};

struct scheduler {
    uv_loop_t *loop;
    const struct settings *settings;
    struct state *state;
    struct supervisor *supervisor;
    TAILQ_HEAD(tuning_list, tuning) queued, admitted;
    TAILQ_HEAD(, lane) lanes;
    TAILQ_HEAD(, runner) runners;
    TAILQ_HEAD(, preload) preloads;
    int compiling;
    uint64_t turns;
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t device_errors; /* grows when what is known of the devices may be out of date */
    struct err draining;    /* once set, nothing starts and jobs end with this error */
    double drain_until_s, passed_s, collected_s;
    uv_idle_t pass;
    uv_timer_t tick;
};

void scheduler_init(struct scheduler *scheduler, const struct settings *settings,
                    struct state *state, struct supervisor *supervisor);
/* For when it is idle; the loop finishes the closing. */
void scheduler_close(struct scheduler *scheduler);
bool scheduler_is_idle(const struct scheduler *scheduler);
/* Gives candidates that hold a slot up to `seconds` to finish, then ends every job with `why`. */
void scheduler_drain(struct scheduler *scheduler, const struct err *why, double seconds);

void scheduler_poke(struct scheduler *scheduler);
/* For what sends no event, such as another daemon's lock. */
void scheduler_poke_soon(struct scheduler *scheduler);

/* Walks the jobs that have not ended: start with NULL. */
struct tuning *scheduler_next(struct scheduler *scheduler, struct tuning *after);
/* The job that is tuning that stored row, or NULL. */
struct tuning *scheduler_find(struct scheduler *scheduler, int64_t row);

/* Of the running jobs that `wants` accepts: the user who has waited longest, then the job. */
struct tuning *scheduler_pick(struct scheduler *scheduler, enum turn turn,
                              bool (*wants)(struct tuning *, void *context), void *context);
void scheduler_note_turn(struct scheduler *scheduler, struct tuning *tuning, enum turn turn);
/* The `setup` message for a worker that serves no job. */
cJSON *scheduler_bare_setup(const struct scheduler *scheduler, const char *language);

#endif
