/* One supervised worker process: its stream, its output, its deadline and its death. */
#ifndef ISOTUNE_DAEMON_PROCESS_PROCESS_H
#define ISOTUNE_DAEMON_PROCESS_PROCESS_H

#include <sys/queue.h>
#include <sys/types.h>
#include <uv.h>

#include "common/base/channel.h"

struct supervisor;

struct process_end {
    int status, signal;
    bool killed; /* by the daemon, for whatever reason */
    bool deadline_hit;
    struct err error;   /* ERR_INPUT: it broke the protocol. ERR_MACHINE: it could not be served */
    const char *output; /* the tail, cleaned */
};

/* No callback comes from inside a process_ call. */
struct process_events {
    /* Borrows the message, and may take descriptors out of `fds`. None comes after a kill. */
    void (*on_message)(void *context, const cJSON *message, struct fd_list *fds);
    /* Exactly once, when it has been reaped or never started. The process is then gone. */
    void (*on_end)(void *context, const struct process_end *end);
    /* May be NULL. `stuck` has been set, and on_end may never come. */
    void (*on_stuck)(void *context);
};

struct process_options {
    const char *role, *label;
    uid_t owner;
    const cJSON *environment; /* the client's variables and `scratch` as HOME; may be NULL */
    const char *visible;      /* CUDA_VISIBLE_DEVICES, or NULL to leave it unset */
    const cJSON *setup;       /* its first message; may be NULL */
    struct process *server;   /* forks the process, if not NULL */
    const struct process_events *events;
    void *context;
};

struct process {
    TAILQ_ENTRY(process) link;
    struct supervisor *supervisor;
    const struct process_events *events;
    void *context;
    const char *role;
    char *label;
    uid_t owner;
    pid_t pid;
    double started_s;
    bool stuck; /* killed long ago, and still not reaped */

    /* Private to daemon/process. */
    struct process *server;
    int64_t id;
    struct channel channel;
    int output_fd;
    struct buf output;
    struct process_end end;
    /* NULL unless it is the daemon's own child. */
    void (*on_reaped)(struct process *process, int status, int signal);
    bool exited, stream_closed, deadline_moved;
    int open_handles;
    uv_poll_t stream_poll, output_poll;
    uv_timer_t timer;
};

/* Never NULL: a failure to start comes through on_end. */
struct process *process_start(struct supervisor *supervisor, const struct process_options *options);
void process_send(struct process *process, const cJSON *message, const int *fds, size_t count);
/* Replaces the deadline; 0 removes it. */
void process_set_deadline(struct process *process, double seconds);
/* Closes the stream, which asks it to leave; it is killed if it does not. */
void process_dismiss(struct process *process);
void process_kill(struct process *process);
/* Kills it for breaking the protocol. */
void process_reject(struct process *process, const char *why);
/* Reports the death of a process that a server forked, or of a spawned one. */
void process_exited(struct process *process, int status, int signal);
/* True if a signal that a user or the system sends to stop a process ended it, and not the daemon.
 */
bool process_end_is_from_outside(const struct process_end *end);
/* How it ended, such as "was killed by SIGSEGV", with its last line of output. Caller frees. */
char *process_end_describe(const struct process_end *end);

#endif
