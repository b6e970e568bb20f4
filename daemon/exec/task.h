/*
 * A task is a config, a problem and a purpose. It is compiled once and run each time that it is
 * queued. However many attempts a run takes, one result comes of it.
 *
 *   NEW --> COMPILING --> COMPILED --queued, and given the slot--> RUNNING --> DONE
 *    ^-- retry --+          ^  ^---------------- retry ---------------+         |
 *                           +------------- its good result is taken ------------+
 *
 * A failed compile or a launch that cannot fit leads straight to DONE. Once a failure has been
 * taken the task is FAILED, and can only be dropped.
 */
#ifndef ISOTUNE_DAEMON_EXEC_TASK_H
#define ISOTUNE_DAEMON_EXEC_TASK_H

#include <sys/queue.h>

#include "daemon/exec/trouble.h"

enum purpose {
    PURPOSE_REFERENCE,      /* makes a device's inputs and expected outputs */
    PURPOSE_SEARCH,         /* quick timing; may share its process under --isolation reuse */
    PURPOSE_FINAL,          /* careful timing; all of its rounds share one fresh process */
    PURPOSE_HEALTH,         /* known to work, so a quick timing of it tests the device */
    PURPOSE_HEALTH_PREPARE, /* tests the device by doing again what the reference did */
    PURPOSE_SENTINEL,       /* timed again and again in one process, to show a drift */
    PURPOSE_RETAKE,         /* as in the search, for a result from a disturbed stretch */
    PURPOSE_PANEL_PREPARE,  /* makes other inputs, or other expected outputs */
    PURPOSE_PANEL,          /* checked against those, untimed */
    PURPOSE_SUPPORT,        /* only compiled; runs at its problem need the binary */
};

enum task_state {
    TASK_NEW,
    TASK_COMPILING,
    TASK_COMPILED,
    TASK_RUNNING,
    TASK_DONE,
    TASK_FAILED
};

enum {
    ANY_DEVICE = -1
};

/* Only daemon/exec writes to it, but for its owner. */
struct task {
    TAILQ_ENTRY(task) link;
    struct unit unit;
    enum purpose purpose;
    int device;  /* where it must run: an index into the order's devices, or ANY_DEVICE */
    void *owner; /* for the tuner, which may have several stages with one purpose */
    enum task_state state;
    bool is_queued; /* a run is wanted */
    bool is_optional;
    double best_ms; /* the time to beat; INFINITY until a config has worked */
    struct digest
        candidate; /* in a workload, the same for its config at every problem; else empty */

    struct fingerprint fingerprint;
    double compile_started_s;
    double compile_s; /* 0 unless a compiler answered, and for all but one of those who shared it */
    struct result result;
    int ran_on; /* the device of the result, or ANY_DEVICE if it never ran */

    struct recipe recipe;
    bool has_recipe;
    size_t batch_limit; /* the largest batch that it may be compiled in */
    /* While COMPILING. */
    struct compilation *compilation;
    size_t place_in_batch;
    bool is_passenger; /* the compile was started for another task with its key */

    struct worker *worker; /* while RUNNING; a finalist keeps it between rounds */
    bool needs_fresh_worker, needs_all_sms;
    int machine_failures, unclear_failures;
    bool is_diagnosing;
    struct result undiagnosed; /* stands, unless the diagnosis finds out more */
};
TAILQ_HEAD(task_list, task);

/*
 * A NULL `config` stands for the job's reference kernel, if it has one. Fails with ERR_INPUT if the
 * job's expressions cannot be evaluated for the config.
 */
struct task *task_new(const struct problem *problem, const uint32_t *config, struct err *err);
/* For UNIT_SUPPORT and UNIT_CHECKER. Only the latter can fail, and sees the macros of `config`. */
struct task *task_new_support(const struct problem *problem, enum unit_kind kind,
                              const uint32_t *config, struct err *err);
void task_free(struct task *task);
/* Its config or kernel, for a message. The caller frees it. */
char *task_describe(const struct task *task);
/* Whether a run of it makes inputs and expected outputs, instead of being checked against them. */
bool task_prepares(const struct task *task);
enum run_mode task_mode(const struct task *task);
/* Whether it may share a process with other configs, under --isolation reuse. */
bool task_may_share_worker(const struct task *task);
/* Whether its next run may begin with a launch on a few SMs. */
bool task_may_run_narrow(const struct task *task);

/* Finishes a NEW task, and returns true, if its launch is sure to be refused. */
bool task_refuse_if_over_limit(struct task *task);
/* Finishes a NEW task with what became of another compile of the same. */
void task_fail_to_compile(struct task *task, const struct result *failure);
/* Takes `binary`. */
void task_set_binary(struct task *task, struct binary *binary);
/* These finish the task or set it up for another try. The second takes the attempt's result. */
void task_settle_compile(struct task *task, const struct attempt *attempt, struct trouble *trouble);
void task_settle_run(struct task *task, struct attempt *attempt, int device,
                     struct trouble *trouble);

#endif
