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

static const struct pool *pool_for(const struct ticket *ticket, const struct device *device)
{
    return device ? pipeline_pool(ticket->pipeline, device) : ticket->pipeline->pools;
}

static uint64_t last_turn(const struct ticket *ticket, enum turn turn, const struct device *device)
{
    const struct pool *pool = pool_for(ticket, device);
    return pool ? ticket->last_turns[pool->index][turn] : 0;
}

static struct claim claim_of(const struct roster *roster, const struct ticket *ticket,
                             enum turn turn, const struct device *device)
{
    struct claim claim = {.own_turn = last_turn(ticket, turn, device)};
    const struct ticket *other;
    TAILQ_FOREACH (other, &roster->admitted, link) {
        uint64_t last = other->owner == ticket->owner ? last_turn(other, turn, device) : 0;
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

struct ticket *roster_pick(const struct roster *roster, enum turn turn, const struct device *device,
                           bool (*wants)(const struct ticket *, const void *context),
                           const void *context)
{
    struct ticket *ticket, *chosen = NULL;
    struct claim best = {0};
    TAILQ_FOREACH (ticket, &roster->admitted, link) {
        if (!pipeline_is_live(ticket->pipeline) || !wants(ticket, context))
            continue;
        struct claim claim = claim_of(roster, ticket, turn, device);
        if (!chosen || goes_before(claim, best)) {
            chosen = ticket;
            best = claim;
        }
    }
    return chosen;
}

void roster_note_turn(const struct roster *roster, struct ticket *ticket, enum turn turn,
                      const struct device *device)
{
    uint64_t latest = 0;
    const struct ticket *other;
    TAILQ_FOREACH (other, &roster->admitted, link)
        if (last_turn(other, turn, device) > latest)
            latest = last_turn(other, turn, device);
    ticket->last_turns[pool_for(ticket, device)->index][turn] = latest + 1;
    ticket->has_run |= turn == TURN_RUN;
}
