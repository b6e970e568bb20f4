/* The roles that look at a device or use one. Each returns the process's exit status.
 * docs/workers.md has their messages. */
#ifndef ISOTUNE_ROLES_H
#define ISOTUNE_ROLES_H

struct session;

/* Checks and times candidates of a `cuda` or `c` job. */
int role_run(struct session *session);
/* Lists the devices and the toolchain for `cuda`, `c` or `command`. */
int role_probe(struct session *session);
/* Keeps the CUDA driver initialised until the stream closes. */
int role_hold(struct session *session);

#endif
