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

/* A job as the scheduler knows it. */
struct ticket {
    TAILQ_ENTRY(ticket) link;
    struct pipeline *pipeline;
    uid_t owner;
    bool is_admitted;
    uint64_t last_turn[TURN_KINDS];
};

struct roster {
    struct executor *executor;
    const struct settings *settings;
    TAILQ_HEAD(ticket_list, ticket) waiting, admitted; /* each in the order of arrival */
    uint64_t turns;
    double compile_room_bytes; /* the memory that all compilers together may have */
};

/* Of the live jobs that `wants` accepts: the user who has waited longest, then that user's job. */
struct ticket *roster_pick(const struct roster *roster, enum turn turn,
                           bool (*wants)(const struct ticket *, const void *context),
                           const void *context);
void roster_note_turn(struct roster *roster, struct ticket *ticket, enum turn turn);

#endif
