/*
 * Holds each process that is at work, with all that it started, to `worker_memory` and
 * `worker_scratch`. Address space says nothing under CUDA, and a user's daemon may have no cgroup
 * or quota to hand out, so use is measured, on another thread, and a process found over is killed.
 */
#ifndef ISOTUNE_DAEMON_EXEC_LIMITS_H
#define ISOTUNE_DAEMON_EXEC_LIMITS_H

#include "daemon/exec/scratch.h"
#include "daemon/process/process.h"
#include "daemon/result.h"
#include "daemon/settings.h"

struct limits {
    const struct settings *settings;
    LIST_HEAD(, meter) at_work;
    uv_timer_t timer;
    uint64_t last_shift;
    double next_survey_s; /* INFINITY while one is under way */
};

/* Of one process. Zero it, and set the first four members, which are borrowed. */
struct meter {
    struct limits *limits;
    struct process *process;
    const char *snapshot, *scratch;

    /* Why it was killed, if it was: the first is its own doing, and the second the machine's. */
    struct result excess;
    struct err trouble;

    LIST_ENTRY(meter) link;
    uint64_t shift_id; /* 0 while it rests */
    struct shift shift;
    char *folder;
    double given_bytes;
    int ticks;
    bool met_full_disk;
    bool is_held; /* the next survey says who filled the disk, and ends it */
};

void limits_init(struct limits *limits, uv_loop_t *loop, const struct settings *settings);
/* The loop finishes the closing. */
void limits_close(struct limits *limits);

/* `folder` is the process's own, or NULL. `given_bytes` of what it holds do not count. */
void meter_start(struct meter *meter, const char *folder, double given_bytes);
/*
 * True if its message is to be dropped, since it is about to be killed. A report that was made
 * beside a full disk cannot be trusted or stored, and has that effect itself.
 */
bool meter_holds_back(struct meter *meter, bool is_report);
/* Sets `trouble` if a full disk may be why it died. */
void meter_note_death(struct meter *meter);
void meter_stop(struct meter *meter);
void meter_clear(struct meter *meter);

#endif
