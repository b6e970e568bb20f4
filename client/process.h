/* Child processes that inherit no descriptor but those they are given. */
#ifndef ISOTUNE_PROCESS_H
#define ISOTUNE_PROCESS_H

#include <sys/types.h>

#include "common/base/err.h"

struct process_spec {
    char *const *argv; /* argv[0] is looked up in PATH */
    char *const *environment;
    /* Its descriptors 0 to 3, each from one of ours that is no lower. -1 is /dev/null, or for 3
     * none. */
    int fds[4];
    bool own_session;   /* and so a process group of its own, out of the terminal's reach */
    const char *folder; /* its working folder, or NULL for ours */
};

/* The pid, or -1 with ERR_MACHINE. */
pid_t process_start(const struct process_spec *spec, struct err *err);
/* Reaps it if it ends within that time, and then fills `status` as waitpid does. */
bool process_wait(pid_t pid, double seconds, int *status);
/* Sets ERR_MACHINE: "WHO exited with status 1", or was killed by a signal. Returns false. */
bool process_report_end(const char *who, int status, struct err *err);
void process_sleep(double seconds);

#endif
