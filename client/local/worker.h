/* A worker that the client runs by itself, with no daemon (docs/workers.md). */
#ifndef ISOTUNE_LOCAL_WORKER_H
#define ISOTUNE_LOCAL_WORKER_H

#include "client/load/load.h"
#include "common/base/channel.h"

struct worker_task {
    const char *role;
    const struct language *language;
    const struct job *job;           /* or NULL */
    const struct snapshot *snapshot; /* or NULL */
    cJSON *request; /* sent after the setup, or NULL; a compile gets its `folder` */
    double seconds;
};

/*
 * Runs it in a temporary folder until its first answer, which the caller owns; the bytes of a
 * descriptor that came with it are appended to `attached`, unless that is NULL. Nothing is left
 * behind, even on Ctrl-C. A worker's `job` error is ERR_INPUT, and a missed deadline ERR_NO_CONFIG.
 */
cJSON *worker_ask(const struct worker_task *task, struct buf *attached, struct err *err);

/*
 * Compiles a config (NULL: the reference kernel) for the device of `job`, within the job's
 * deadline. Returns the worker's result, whose outcome may be a compile error.
 */
cJSON *worker_compile(const struct loaded_job *loaded, const struct job *job, const cJSON *config,
                      struct buf *code, struct err *err);
/* The same for the job's checker, which sees the macros of `config`. */
cJSON *worker_compile_checker(const struct loaded_job *loaded, const cJSON *config,
                              struct err *err);

#endif
