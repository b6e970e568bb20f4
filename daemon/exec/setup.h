/* What a process starts with: its `setup` message (docs/workers.md) and its environment. */
#ifndef ISOTUNE_DAEMON_EXEC_SETUP_H
#define ISOTUNE_DAEMON_EXEC_SETUP_H

#include "daemon/exec/machine.h"

/* An order, and where its processes find their files. All borrowed. */
struct setup {
    struct executor *executor;
    const struct order *order;
    const char *folder;         /* from state_new_work_folder */
    const char *preload_folder; /* of the preload that forks its interpreter, or NULL */
    bool wants_reads;           /* they are to send `read` messages */
};

/* For a process that serves no job. */
cJSON *setup_bare_message(const struct executor *executor, const struct language *language);
/* A NULL `device` is the job's model. */
cJSON *setup_message(const struct setup *setup, const struct device *device);
/* The variables that the order's processes get beyond the daemon's. */
cJSON *setup_environment(const struct setup *setup);
/*
 * Starts one of the order's processes. `options` gives the role, the events and any server that
 * forks it; the rest is filled in here. A NULL `device` hides all GPUs.
 */
struct process *setup_start(const struct setup *setup, const struct device *device,
                            struct process_options options);

#endif
