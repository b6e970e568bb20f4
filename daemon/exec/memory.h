/* How much memory the daemon's children can still have. */
#ifndef ISOTUNE_DAEMON_EXEC_MEMORY_H
#define ISOTUNE_DAEMON_EXEC_MEMORY_H

/*
 * The least that the machine and each cgroup above this process have left, with the page cache
 * counted as free. INFINITY if none of them says. /proc and /sys are looked for under `root`.
 */
double memory_available_bytes(const char *root);

#endif
