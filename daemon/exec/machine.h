/*
 * The daemon's executor: libuv's loop, real processes and the state folder. With it, executor.h is
 * implemented by gpu.c, workspace.c, child.c, compile.c, precompiled.c, runner.c and
 * interpreter.c.
 */
#ifndef ISOTUNE_DAEMON_EXEC_MACHINE_H
#define ISOTUNE_DAEMON_EXEC_MACHINE_H

#include "daemon/exec/executor.h"
#include "daemon/exec/limits.h"
#include "daemon/process/supervisor.h"
#include "daemon/settings.h"
#include "daemon/store/state.h"

struct executor {
    uv_loop_t *loop;
    const struct settings *settings;
    struct state *state;
    struct supervisor *supervisor;
    struct limits limits;
    TAILQ_HEAD(, preload) preloads;
    double collected_s; /* when unused files were last removed */
    int header_count;   /* the precompiled headers that are held or being made */

    void (*on_pass)(void *context, double now_s);
    void *context;
    uv_idle_t wake;
    uv_timer_t alarm;
};

/* `on_pass` is what executor_wake calls, once for any number of wakes. */
void executor_init(struct executor *executor, const struct settings *settings, struct state *state,
                   struct supervisor *supervisor, void (*on_pass)(void *context, double now_s),
                   void *context);
/* The loop finishes the closing. */
void executor_close(struct executor *executor);

#endif
