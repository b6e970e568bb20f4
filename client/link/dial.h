/* Ways to get a stream to a daemon. Each returns a non-blocking descriptor, or -1. */
#ifndef ISOTUNE_DIAL_H
#define ISOTUNE_DIAL_H

#include <sys/types.h>

#include "common/job/job.h"

/* Leaves the cause in errno too. */
int dial_socket(const char *path, struct err *err);
/* These two refuse a daemon of another allocation, with EXDEV. */
int dial_nearby(const char *path, struct err *err);
int dial_system(struct err *err);
/* ISOTUNE_SYSTEM_SOCKET, else the usual place. */
const char *dial_system_path(void);

/* The user's own daemon, if it runs. Sets `path` (the caller frees it) on success. */
int dial_own(char **path, struct err *err);
/*
 * The same, but starts it if need be, with a copy of the outside daemons' results. Of many clients
 * at once, one does.
 */
int dial_own_or_start(char **path, bool own_only, double patience_s, struct err *err);
/*
 * Adds the sockets but `own` where a daemon of another allocation may have this user's results.
 * `own_only` leaves out the system service.
 */
void dial_list_outside(struct string_list *paths, const char *own, bool own_only);

/* Runs `command`, followed by `tail` (NULL-ended), and talks on its standard streams. */
int dial_via(const char *command, const char *const *tail, pid_t *child, struct err *err);
/* Splits at blanks, with a shell's quotes and backslashes but no expansion. */
bool split_words(const char *text, struct string_list *words, struct err *err);

#endif
