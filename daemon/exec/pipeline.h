/*
 * One job's tasks on their way to results. The tuner adds, queues and drops them and takes their
 * results; the scheduler says when a compile, a worker or a run may start. The pipeline calls
 * neither: events only change its state, which they read on the next pass.
 */
#ifndef ISOTUNE_DAEMON_EXEC_PIPELINE_H
#define ISOTUNE_DAEMON_EXEC_PIPELINE_H

#include "daemon/exec/compiles.h"

struct pipeline {
    struct work work;
    struct compiles compiles;
    struct pool *pools; /* one for each of the order's devices */
    size_t pool_count;
    enum {
        PIPELINE_NEW,
        PIPELINE_STARTED,
        PIPELINE_STOPPED
    } state;
    struct child *interpreter; /* only in a language that has a server */
    bool interpreter_is_ready;
};

/* Borrows `order` and the devices, which stand for the order's. `preload` may be NULL. */
struct pipeline *pipeline_new(struct executor *executor, const struct order *order,
                              const struct device *const *devices, struct preload *preload,
                              int contexts_ahead, struct err *err);
/* For when it has no process. */
void pipeline_free(struct pipeline *pipeline);
void pipeline_start(struct pipeline *pipeline);
/* Drops every task and kills every process. */
void pipeline_stop(struct pipeline *pipeline);
/* Does what needs no turn from the scheduler. */
void pipeline_advance(struct pipeline *pipeline);

/* As task_new. It is compiled in its turn, but runs only once it is queued. */
struct task *pipeline_add(struct pipeline *pipeline, const struct problem *problem,
                          const uint32_t *config, struct err *err);
/* Gives it another purpose than the search, or a device, and puts it before all others. */
void pipeline_assign(struct pipeline *pipeline, struct task *task, enum purpose purpose,
                     int device);
/* Whatever keeps it from running is then only its own failure, and cannot end the job. */
void pipeline_make_optional(struct task *task);
/* Its next runs are on other data of the same sizes, in the process that it may have. */
void pipeline_move(struct task *task, const struct problem *problem);
/* Asks for one run. */
void pipeline_queue(struct pipeline *pipeline, struct task *task);
/* Frees it, and kills whatever is working on it. */
void pipeline_drop(struct pipeline *pipeline, struct task *task);
/* A task that is done, or NULL. The caller owns `result`, and must drop the task if that failed. */
struct task *pipeline_take_result(struct pipeline *pipeline, size_t member, struct result *result);
/* Hints: the time to beat, and how many tasks are about to come for the first device. */
void pipeline_hint(struct pipeline *pipeline, size_t member, double best_ms, int tasks);
/* Takes its binary from the cache at once, if it is there, rather than in its turn for a core. */
void pipeline_try_cache(struct pipeline *pipeline, struct task *task);
/* Drops the tasks and the inputs of one problem of a workload. */
void pipeline_forget(struct pipeline *pipeline, size_t member);
/*
 * Asks for room to hold that problem's inputs beside `*bytes` of others', and adds them to those.
 * False if the device has none, which it always has for the first. Call it before the job is
 * admitted.
 */
bool pipeline_reserve(struct pipeline *pipeline, const struct job *job, double *bytes);

bool pipeline_has_room_for_second_set(const struct job *job);
/* Started, and neither stopped nor failed. */
bool pipeline_is_live(const struct pipeline *pipeline);
bool pipeline_can_start_process(const struct pipeline *pipeline);
bool pipeline_wants_compile(const struct pipeline *pipeline);
/* NULL if the job does not use that device. */
struct pool *pipeline_pool(const struct pipeline *pipeline, const struct device *device);

struct census pipeline_census(const struct pipeline *pipeline);
/* False while it only waits for other jobs. */
bool pipeline_is_working(const struct pipeline *pipeline);
/* Stopped and without workers, though a compiler or an interpreter may linger for ever. */
bool pipeline_has_left_devices(const struct pipeline *pipeline);
bool pipeline_has_processes(const struct pipeline *pipeline);

#endif
