/* Where the socket and the state are when nobody names them. The caller frees each result. */
#ifndef ISOTUNE_PATHS_H
#define ISOTUNE_PATHS_H

#include "common/base/hash.h"

#define PATHS_SYSTEM_SOCKET "/run/isotune/isotune.sock"
#define PATHS_PID_NAMESPACE "/proc/self/ns/pid"
/* Inside a state folder: the states, numbered from 2, of allocations that found it taken. */
#define PATHS_CONCURRENT_STATE "%s/concurrent/%d"

/*
 * Names the share of a machine that this process has: its host, container and Slurm task. Workers
 * get their daemon's GPUs and cgroup, so a daemon serves only the allocation that it runs in.
 */
struct digest paths_allocation(void);
/* True under Slurm or Apptainer, which leave their processes in the host's PID namespace. */
bool paths_is_allocated(void);

/*
 * In $XDG_RUNTIME_DIR/isotune, else in /tmp/isotune-UID; the folder is made. With ISOTUNE_STATE
 * set, the name is that state's own, so that two states never share a daemon. NULL if there is no
 * such folder that only this user can enter. Allocations share the folder, so the name may have
 * ours after an @.
 */
char *paths_socket(bool of_allocation);
/* With the allocation if `paths_is_allocated`. */
char *paths_user_socket(void);
/* A file of that name in the same folder, or NULL. */
char *paths_user_runtime(const char *name);
/* ISOTUNE_STATE, else isotune in the XDG state folder. Absolute, not made, and never NULL. */
char *paths_user_state(void);

#endif
