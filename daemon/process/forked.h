/* Processes that a `serve` worker forks and reaps for the daemon (docs/workers.md). */
#ifndef ISOTUNE_DAEMON_PROCESS_FORKED_H
#define ISOTUNE_DAEMON_PROCESS_FORKED_H

#include "daemon/process/process.h"

bool forked_start(struct process *child, const struct process_options *options, int stream,
                  int output, struct err *err);
void forked_kill(struct process *child);
/* True if `server` is one and this message was about a child. */
bool forked_take_message(struct process *server, const cJSON *message);
/* Ends the children of a process that has died. */
void forked_orphan_children(struct process *server);

#endif
