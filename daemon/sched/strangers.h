/*
 * Whether other programs are using a GPU, judged by its utilisation alone. Process ids would not
 * do: in a container the driver gives those of another namespace, or none, and a program that only
 * holds a context is in nobody's way.
 */
#ifndef ISOTUNE_DAEMON_SCHED_STRANGERS_H
#define ISOTUNE_DAEMON_SCHED_STRANGERS_H

#include "daemon/exec/executor.h"

/* All zero while the GPU is not watched. */
struct strangers {
    enum {
        STRANGERS_UNKNOWN,
        STRANGERS_ABSENT,
        STRANGERS_PRESENT
    } verdict;
    bool is_measured; /* then `percent` is the last reading */
    double percent;
    double watched_s;       /* when the watch began */
    double first_s, high_s; /* when the first reading came, and the last high one */
};

void strangers_observe(struct strangers *strangers, const struct gpu_reading *reading,
                       double now_s);
/* Whether to hold back runs for the first reading, since they would hide a load from it. */
bool strangers_await_reading(const struct strangers *strangers, double now_s);

#endif
