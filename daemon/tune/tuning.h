/* One job while the daemon works on it. */
#ifndef ISOTUNE_DAEMON_TUNE_TUNING_H
#define ISOTUNE_DAEMON_TUNE_TUNING_H

#include "daemon/store/jobs.h"
#include "daemon/tune/budget.h"
#include "daemon/tune/candidate.h"
#include "daemon/tune/final.h"
#include "daemon/tune/order.h"
#include "daemon/tune/reference.h"
#include "daemon/tune/scheduler.h"
#include "daemon/tune/site.h"
#include "daemon/tune/trials.h"

/*
 *   QUEUED --room--> PREPARE --reference ran--> SEARCH --budget or space spent--> FINAL --> ENDED
 *
 * Any phase may go to ENDED with an error. The search's compiles already start in PREPARE. An
 * ended job answers its waiters on the scheduler's next pass, and is freed when its last worker
 * has gone.
 */
enum phase {
    PHASE_QUEUED,
    PHASE_PREPARE,
    PHASE_SEARCH,
    PHASE_FINAL,
    PHASE_ENDED
};

/* Someone who waits for a job. A job that loses its last `needed` waiter is cancelled. */
struct waiter {
    TAILQ_ENTRY(waiter) link;
    struct tuning *tuning;
    bool needed, detached;
    struct budget budget;
    int64_t request; /* the stored detached request that this job serves, or 0 */
    void (*on_progress)(void *context, const cJSON *progress); /* may be NULL */
    /* Both are borrowed and either may be NULL. The waiter has left the job by then. */
    void (*on_end)(void *context, const struct err *error, const cJSON *answer);
    void *context;
};

/* Trouble with the machine in one stage of the pipeline. */
struct trouble {
    int strikes;
    double retry_at_s;
};

struct tuning {
    TAILQ_ENTRY(tuning) link;
    struct scheduler *scheduler;
    struct db *db;
    struct order order;
    const struct job *job;
    struct budget budget; /* the job's, until those who wanted that much have left */
    struct job_row row;   /* id 0 for a verify */
    enum phase phase;
    bool is_admitted, clock_runs;
    uint64_t last_turn[TURN_KINDS];
    double memory_bytes;
    char *folder;
    bool *unread; /* by parameter; see unread.h. NULL until needed */
    unsigned long folder_count;

    TAILQ_HEAD(, waiter) waiters;
    TAILQ_HEAD(candidate_list, candidate) candidates;
    struct site *sites; /* the final runs on the first */
    size_t site_count;
    struct candidate *support;
    struct process *server;
    bool server_ready;
    int compiling, runners;
    struct trouble compile_trouble, run_trouble;

    struct trials trials;
    struct hunt hunt;
    struct final final;

    double reported_s;
    enum phase reported_phase;
    struct err error;
    cJSON *answer;
};

/* Queues the job and takes over all that `order` holds, whether or not it succeeds. */
struct tuning *tuning_new(struct scheduler *scheduler, struct order *order, struct err *err);
void tuning_free(struct tuning *tuning);
void tuning_attach(struct tuning *tuning, struct waiter *waiter);
void tuning_detach(struct waiter *waiter);

void tuning_begin(struct tuning *tuning);
void tuning_advance(struct tuning *tuning);
/* Kills its workers. `error` is NULL if it has a winner. Only the first call counts. */
void tuning_end(struct tuning *tuning, const struct err *error);
void tuning_answer_waiters(struct tuning *tuning);
/* Sends progress to those who watch, now and then. */
void tuning_report(struct tuning *tuning, double now_s);

/* Ends a sequence of store calls; a failure ends the job. */
bool tuning_check_store(struct tuning *tuning);
void tuning_warn(struct tuning *tuning, const char *warning);
/* Backs off, or ends the job if the stage keeps failing. No config is blamed. */
void tuning_note_trouble(struct tuning *tuning, struct trouble *stage, const char *what);
/* Ends the job for trouble with the machine in that stage. */
void tuning_give_up(struct tuning *tuning, const struct trouble *stage, const char *what);
/* Acts on a worker's `error` message; true if it is the machine's and so worth a retry. */
bool tuning_take_error(struct tuning *tuning, struct trouble *stage, const cJSON *message);

/* `site` gives the device; NULL hides all GPUs. */
struct process *tuning_start_worker(struct tuning *tuning, const char *role,
                                    const struct site *site, const struct process_events *events,
                                    void *context);
bool tuning_can_start_worker(const struct tuning *tuning);
struct site *tuning_site(const struct tuning *tuning, const struct lane *lane);
bool tuning_holds_slot(const struct tuning *tuning);
/* False while it only waits for others, which its budget does not count. */
bool tuning_is_working(const struct tuning *tuning);
/* It has ended and has no run worker left, though a compiler or interpreter may linger for ever. */
bool tuning_has_left_devices(const struct tuning *tuning);
bool tuning_has_work_out(const struct tuning *tuning);

#endif
