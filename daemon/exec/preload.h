/*
 * A Python interpreter that imports a program's frameworks once, and forks the interpreter of each
 * of that program's jobs. It only saves time: a job whose preload has died starts its own.
 */
#ifndef ISOTUNE_DAEMON_EXEC_PRELOAD_H
#define ISOTUNE_DAEMON_EXEC_PRELOAD_H

#include "daemon/exec/machine.h"

struct preload {
    TAILQ_ENTRY(preload) link;
    struct executor *executor;
    struct order order;
    char *folder;
    struct process *process; /* NULL once it has ended */
    bool ready;              /* it has imported, even if it has ended since */
    bool is_stopped;         /* with the daemon */
    int holders;             /* connections and workspaces */
};

/* Holds a running preload for the same job, or starts one and takes over what `order` holds. */
struct preload *preload_open(struct executor *executor, struct order *order, struct err *err);
/* Holds `preload` if it can fork that order's interpreter. NULL if not, or if it is NULL. */
struct preload *preload_hold_for(struct preload *preload, const struct order *order);
/* The last release ends it. Accepts NULL. */
void preload_release(struct preload *preload);
/* For a daemon that is stopping, once its jobs have gone. */
void preload_kill_all(struct executor *executor);

#endif
