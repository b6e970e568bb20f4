#include "daemon/sched/roster.h"

static uint64_t owners_last_turn(const struct roster *roster, uid_t owner, enum turn turn)
{
    uint64_t last = 0;
    const struct ticket *ticket;
    TAILQ_FOREACH (ticket, &roster->admitted, link)
        if (ticket->owner == owner && ticket->last_turn[turn] > last)
            last = ticket->last_turn[turn];
    return last;
}

struct ticket *roster_pick(const struct roster *roster, enum turn turn,
                           bool (*wants)(const struct ticket *, const void *context),
                           const void *context)
{
    struct ticket *ticket, *chosen = NULL;
    uint64_t chosen_owners_turn = 0;
    TAILQ_FOREACH (ticket, &roster->admitted, link) {
        if (!pipeline_is_live(ticket->pipeline) || !wants(ticket, context))
            continue;
        uint64_t owners_turn = owners_last_turn(roster, ticket->owner, turn);
        if (!chosen || owners_turn < chosen_owners_turn ||
            (owners_turn == chosen_owners_turn &&
             ticket->last_turn[turn] < chosen->last_turn[turn])) {
            chosen = ticket;
            chosen_owners_turn = owners_turn;
        }
    }
    return chosen;
}

void roster_note_turn(struct roster *roster, struct ticket *ticket, enum turn turn)
{
    ticket->last_turn[turn] = ++roster->turns;
}
