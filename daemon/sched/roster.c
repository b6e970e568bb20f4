#include "daemon/sched/roster.h"

/* A rank is due again this many turns later than the one before it, so it gets 1 in 5 beside it. */
static const uint64_t TURNS_FOR_A_RANK = 4;

/* The least goes first, by these members in order. */
struct claim {
    uint64_t owners_turn, ranks_turn, own_turn;
};

enum rank ticket_rank(const struct ticket *ticket)
{
    return ticket->is_short ? RANK_SHORT : ticket->is_awaited ? RANK_AWAITED : RANK_DETACHED;
}

static struct claim claim_of(const struct roster *roster, const struct ticket *ticket,
                             enum turn turn)
{
    struct claim claim = {.own_turn = ticket->last_turn[turn]};
    const struct ticket *other;
    TAILQ_FOREACH (other, &roster->admitted, link) {
        uint64_t last = other->owner == ticket->owner ? other->last_turn[turn] : 0;
        if (last > claim.owners_turn)
            claim.owners_turn = last;
        if (last > claim.ranks_turn && ticket_rank(other) == ticket_rank(ticket))
            claim.ranks_turn = last;
    }
    claim.ranks_turn += TURNS_FOR_A_RANK * ticket_rank(ticket);
    return claim;
}

static bool goes_before(struct claim a, struct claim b)
{
    if (a.owners_turn != b.owners_turn)
        return a.owners_turn < b.owners_turn;
    return a.ranks_turn != b.ranks_turn ? a.ranks_turn < b.ranks_turn : a.own_turn < b.own_turn;
}

struct ticket *roster_pick(const struct roster *roster, enum turn turn,
                           bool (*wants)(const struct ticket *, const void *context),
                           const void *context)
{
    struct ticket *ticket, *chosen = NULL;
    struct claim best = {0};
    TAILQ_FOREACH (ticket, &roster->admitted, link) {
        if (!pipeline_is_live(ticket->pipeline) || !wants(ticket, context))
            continue;
        struct claim claim = claim_of(roster, ticket, turn);
        if (!chosen || goes_before(claim, best)) {
            chosen = ticket;
            best = claim;
        }
    }
    return chosen;
}

void roster_note_turn(struct roster *roster, struct ticket *ticket, enum turn turn)
{
    ticket->last_turn[turn] = ++roster->turns[turn];
}
