/* The jobs that want the machine, and whose turn it is. */
#ifndef ISOTUNE_DAEMON_SCHED_ROSTER_H
#define ISOTUNE_DAEMON_SCHED_ROSTER_H

#include "daemon/exec/pipeline.h"
#include "daemon/settings.h"

/* What jobs take turns at. */
enum turn {
    TURN_COMPILE,
    TURN_CONTEXT,
    TURN_RUN,
    TURN_KINDS
};

/* The earlier get more turns, and each has its own places on a device. */
enum rank {
    RANK_SHORT,
    RANK_AWAITED,
    RANK_DETACHED,
    RANK_COUNT
};

/* A job as the scheduler knows it. */
struct ticket {
    TAILQ_ENTRY(ticket) link;
    struct pipeline *pipeline;
    uid_t owner;
    bool is_admitted;
    bool is_short;   /* by its budget or its space */
    bool is_awaited; /* by a client; the tuner keeps this up to date */
    enum {
        DELAY_NONE,
        DELAY_PAUSED,
        DELAY_STRANGERS
    } delay;
    const struct pool *delayed_at; /* NULL without a delay */
    double wait_left_s;            /* for a GPU without strangers */
    bool has_waited_in_vain;       /* that time has run out */
    double added_s;
    double queued_s, slot_s; /* its time until admission, and in devices' slots */
    bool has_run;
    /* For each of its pools, since a turn on one device costs none on another. Compiles count in
     * the first. */
    uint64_t (*last_turns)[TURN_KINDS];
};

struct roster {
    struct executor *executor;
    const struct settings *settings;
    TAILQ_HEAD(ticket_list, ticket) waiting, admitted; /* each in the order of arrival */
    bool is_paused;
    double compile_room_bytes; /* the memory that all compilers together may have */
};

enum rank ticket_rank(const struct ticket *ticket);
/*
 * Of the live jobs that `wants` accepts: the user who has waited longest, then that user's rank
 * which is due, then its job that has waited longest. `device` is NULL for compiles.
 */
struct ticket *roster_pick(const struct roster *roster, enum turn turn, const struct device *device,
                           bool (*wants)(const struct ticket *, const void *context),
                           const void *context);
void roster_note_turn(const struct roster *roster, struct ticket *ticket, enum turn turn,
                      const struct device *device);

#endif
