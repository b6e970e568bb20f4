/* Killing processes together with all that they started, also what left their group. */
#ifndef ISOTUNE_FAMILY_H
#define ISOTUNE_FAMILY_H

#include <stddef.h>
#include <sys/types.h>

/* Zero-initialise it, and free `pids`. */
struct pid_set {
    pid_t *pids; /* sorted */
    size_t count;
};

void pid_set_add(struct pid_set *set, pid_t pid);
void pid_set_remove(struct pid_set *set, pid_t pid);

/* The members of these groups, or of sessions with the same ids, and their descendants. */
void family_kill_groups(const struct pid_set *groups);
/* Kills and reaps this process's descendants. Without /proc it can only reap. */
void family_kill_descendants(void);
/* Kills every other process that started with this NAME=VALUE in its environment. */
void family_kill_marked(const char *mark);

#endif
