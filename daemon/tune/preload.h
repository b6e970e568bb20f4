/*
 * A Python interpreter that imports a program's frameworks once, and forks the interpreter of each
 * of that program's jobs. It only saves time: a job whose preload has died starts its own.
 */
#ifndef ISOTUNE_DAEMON_TUNE_PRELOAD_H
#define ISOTUNE_DAEMON_TUNE_PRELOAD_H

#include "daemon/tune/order.h"
#include "daemon/tune/scheduler.h"

struct preload {
    TAILQ_ENTRY(preload) link;
    struct scheduler *scheduler;
    struct order order;
    char *folder;
    struct process *process; /* NULL once it has ended */
    bool ready;              /* it has imported, even if it has ended since */
    int holders;             /* connections and orders */
};

/* Holds a running preload for the same job, or starts one and takes over what `order` holds. */
struct preload *preload_open(struct scheduler *scheduler, struct order *order, struct err *err);
/* Holds `preload` if it can fork that order's interpreter. NULL if not, or if it is NULL. */
struct preload *preload_hold_for(struct preload *preload, const struct order *order);
/* The last release ends it. Accepts NULL. */
void preload_release(struct preload *preload);
void preload_kill_all(struct scheduler *scheduler);

#endif
