/* Starting a program without a copy of this one's memory, and with no descriptor but those given.
 */
#ifndef ISOTUNE_SPAWN_H
#define ISOTUNE_SPAWN_H

#include <stdbool.h>
#include <sys/types.h>

struct spawn_spec {
    char *const *argv; /* argv[0] is looked up in PATH */
    char *const *environment;
    /* Its 0 to 3, each from one of ours that is no lower. -1 is /dev/null, or for 3 none. */
    int fds[4];
    bool own_session;   /* out of the terminal's reach, in its own group, and ignoring no signal */
    const char *folder; /* its working folder, or NULL for ours */
};

/* 0, or the error's number. */
int spawn_program(const struct spawn_spec *spec, pid_t *pid);

#endif
