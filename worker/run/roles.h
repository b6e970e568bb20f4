/* The `run` role of a language that has a binary. docs/workers.md has its messages. */
#ifndef ISOTUNE_ROLES_H
#define ISOTUNE_ROLES_H

struct session;

/* Checks and times candidates with the toolchain's back end. Returns the exit status. */
int role_run(struct session *session);

#endif
