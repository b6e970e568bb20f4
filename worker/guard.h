/* The role that outlives the daemon, to end the workers that it leaves. */
#ifndef ISOTUNE_GUARD_H
#define ISOTUNE_GUARD_H

/* Returns the exit status once `fd` has closed and the groups listed on it are killed. */
int role_guard(int fd);

#endif
