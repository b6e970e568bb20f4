/*
 * A job's precompiled header. One compiler makes it, and the compilers of the job's configs get it
 * as a sealed descriptor. It lies in memory, and goes with the workspace.
 */
#ifndef ISOTUNE_DAEMON_EXEC_PRECOMPILED_H
#define ISOTUNE_DAEMON_EXEC_PRECOMPILED_H

#include "daemon/exec/child.h"

/*
 * Offers the workspace's header, if it has one that is current, in a request to that compiler,
 * which then has its dependencies too. Returns the descriptor to send along, or -1.
 */
int precompiled_offer(struct child *compiler, cJSON *request);

#endif
