/* All workers of a daemon, and the two nets that catch what they leave behind. */
#ifndef ISOTUNE_DAEMON_PROCESS_SUPERVISOR_H
#define ISOTUNE_DAEMON_PROCESS_SUPERVISOR_H

#include "daemon/process/process.h"

/*
 * While there are workers, a guard process stands ready to kill their groups if the daemon dies.
 * And the daemon is a subreaper: what a dead worker had started, in any session, becomes its child
 * and is killed.
 */
struct supervisor {
    uv_loop_t *loop;
    char *program;
    char *program_stamp; /* differs between builds of the worker, whose compiles may differ */
    TAILQ_HEAD(, process) processes;
    int64_t last_id;
    double reap_s;    /* how long a killed worker may take to die */
    pid_t *inherited; /* children from before the daemon's exec, such as a pipe's reader */
    size_t inherited_count;
    struct guard *guard;
    LIST_HEAD(, guard) guards; /* also those on their way out */
    uv_timer_t sweep_timer;
    /* Not uv_spawn, whose fork takes the longer the more memory the daemon has. */
    uv_signal_t child_ended;
};

void supervisor_init(struct supervisor *supervisor, uv_loop_t *loop, double reap_s);
/* For when no process is left; the loop finishes the closing. */
void supervisor_close(struct supervisor *supervisor);
bool supervisor_is_idle(const struct supervisor *supervisor);

void supervisor_add(struct supervisor *supervisor, struct process *process);
/* Once its pid is known. */
void supervisor_guard(struct supervisor *supervisor, const struct process *process);
void supervisor_remove(struct supervisor *supervisor, struct process *process);

#endif
