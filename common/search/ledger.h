/* Which configs a search has used, at 12 bytes a slot, and two orders that reach all the others. */
#ifndef ISOTUNE_LEDGER_H
#define ISOTUNE_LEDGER_H

#include "common/space/space.h"
#include "common/space/word_map.h"

enum ledger_mark {
    LEDGER_STARTED = 1,
    LEDGER_TOLD = 2,
    LEDGER_DRAWN = 4
};

struct ledger {
    struct space *space;
    const struct parameter *parameters;
    size_t parameter_count, config_bytes;
    uint64_t started;
    struct word_map marks;
    struct rng rng;
    bool listing, listed_all;
    uint32_t cursor[JOB_MAX_PARAMETERS];
};

void ledger_init(struct ledger *ledger, struct space *space, uint64_t seed);
void ledger_clear(struct ledger *ledger);
/* False if the config had this mark already. */
bool ledger_mark(struct ledger *ledger, const uint32_t *config, enum ledger_mark mark);
bool ledger_is_started(const struct ledger *ledger, uint64_t key);

/*
 * The next config not yet started, in list order or in the seed's random order. Neither order
 * depends on what was started. False only when the space is used up.
 */
bool ledger_next_listed(struct ledger *ledger, uint32_t *config);
bool ledger_next_random(struct ledger *ledger, uint32_t *config);

#endif
