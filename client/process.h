/* The client's child processes. */
#ifndef ISOTUNE_PROCESS_H
#define ISOTUNE_PROCESS_H

#include <sys/types.h>

#include "common/base/err.h"
#include "common/base/spawn.h"

/* The pid, or -1 with ERR_MACHINE. */
pid_t process_start(const struct spawn_spec *spec, struct err *err);
/* Reaps it if it ends within that time, and then fills `status` as waitpid does. */
bool process_wait(pid_t pid, double seconds, int *status);
/* Sets ERR_MACHINE: "WHO exited with status 1", or was killed by a signal. Returns false. */
bool process_report_end(const char *who, int status, struct err *err);
void process_sleep(double seconds);

#endif
