/* A shared object of launchers in the worker's process: loading it, and judging how calls end. */
#ifndef ISOTUNE_LAUNCHER_H
#define ISOTUNE_LAUNCHER_H

#include "common/glue/abi.h"
#include "worker/cuda/driver.h"
#include "worker/run/arguments.h"
#include "worker/session.h"

/* Set `session` and `driver`, and zero the rest. */
struct launcher {
    struct session *session;
    const struct driver *driver;
    void *handle; /* NULL unless one is loaded */
    struct isotune_library *library;
    struct digest bound; /* of the arguments that its setup was given; empty if it took none */
    bool took_arguments; /* the last call was of a setup that did */
};

/*
 * Loads the binary, unless it is loaded, and runs the setup of the plan's launcher. A setup may
 * keep addresses, so after a change of those it runs again, in a fresh copy with fresh statics.
 */
bool launcher_open(struct launcher *launcher, const struct binary *binary, const struct plan *plan,
                   const struct arguments *arguments, struct failure *failure);
/* The next launcher_open loads afresh. Nothing is unloaded: libraries may still refer to it. */
void launcher_forget(struct launcher *launcher);
/* NULL if the binary lacks it. */
isotune_entry *launcher_find(const struct launcher *launcher, const char *name);
/* `name` is the user's for the function. After a failure the GPU is idle. */
bool launcher_call(struct launcher *launcher, isotune_entry *entry, void **values, const char *name,
                   struct failure *failure);
/* As driver_check, for calls after the user's code, which may have broken what they need. */
bool launcher_check(const struct launcher *launcher, CUresult code, const char *what,
                    struct failure *failure);

#endif
