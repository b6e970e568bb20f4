/* What a compiler, a worker and an interpreter share: a process whose messages become events. */
#ifndef ISOTUNE_DAEMON_EXEC_CHILD_H
#define ISOTUNE_DAEMON_EXEC_CHILD_H

#include "daemon/exec/workspace.h"

struct child_role {
    const char *name;
    /* Any message but `error` and `read`. */
    void (*on_message)(struct child *child, const cJSON *message, struct fd_list *fds);
    /* Says what a death means, if the child had not been told to go. */
    struct attempt (*judge_death)(struct child *child, const struct process_end *end);
    void (*clear)(struct child *child); /* may be NULL */
};

/* The first member of each role's own struct, which is freed when the process has gone. */
struct child {
    const struct child_role *role;
    struct workspace *workspace;
    const struct child_events *events;
    void *context;
    struct process *process;
    struct meter meter;
    bool has_had_task, was_told_to_go;
    double started_unix_s;
    cJSON *dependencies; /* its own, which its workspace has too */
    size_t names_reported;
};

/* Set the first four members before. `server` forks it, if it is not NULL. */
void child_start(struct child *child, const struct device *device, struct process *server);
/* Until its next report, its task answers for what it takes. `folder` is the task's, or NULL. */
void child_set_to_work(struct child *child, const char *folder);
void child_report_ready(struct child *child);
void child_report(struct child *child, struct attempt attempt);
/* How long it may take over work that is not a config's, such as starting. */
double child_patience_s(const struct child *child);
/* The attempt of a child that died through no config's fault. `name` is what to call it. */
struct attempt child_lost(const char *name, const struct process_end *end);

#endif
