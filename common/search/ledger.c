#include "common/search/ledger.h"

#include <string.h>

enum {
    MAX_REPEATED_DRAWS = 64
};

void ledger_init(struct ledger *ledger, struct space *space, uint64_t seed)
{
    *ledger = (struct ledger){.space = space, .rng = {rng_mix(seed)}};
    ledger->parameters = space_parameters(space, &ledger->parameter_count);
    ledger->config_bytes = ledger->parameter_count * sizeof(uint32_t);
}

void ledger_clear(struct ledger *ledger)
{
    word_map_clear(&ledger->marks);
}

bool ledger_mark(struct ledger *ledger, const uint32_t *config, enum ledger_mark mark)
{
    uint64_t key = space_key(ledger->space, config);
    uint32_t marks = word_map_get(&ledger->marks, key);
    if (marks & mark)
        return false;
    word_map_put(&ledger->marks, key, marks | mark);
    ledger->started += mark == LEDGER_STARTED;
    return true;
}

bool ledger_is_started(const struct ledger *ledger, uint64_t key)
{
    return word_map_get(&ledger->marks, key) & LEDGER_STARTED;
}

static bool advance_cursor(struct ledger *ledger, uint32_t *config)
{
    if (!ledger->listed_all)
        ledger->listed_all = !(ledger->listing ? space_next(ledger->space, ledger->cursor)
                                               : space_first(ledger->space, ledger->cursor));
    ledger->listing = true;
    if (!ledger->listed_all)
        memcpy(config, ledger->cursor, ledger->config_bytes);
    return !ledger->listed_all;
}

bool ledger_next_listed(struct ledger *ledger, uint32_t *config)
{
    while (advance_cursor(ledger, config))
        if (!ledger_is_started(ledger, space_key(ledger->space, config)))
            return true;
    return false;
}

/* Samples while that finds new configs; the last few come from the list. */
static bool draw(struct ledger *ledger, uint32_t *config)
{
    for (int i = 0; i < MAX_REPEATED_DRAWS && space_sample(ledger->space, &ledger->rng, config);
         i++)
        if (ledger_mark(ledger, config, LEDGER_DRAWN))
            return true;
    while (advance_cursor(ledger, config))
        if (ledger_mark(ledger, config, LEDGER_DRAWN))
            return true;
    return false;
}

bool ledger_next_random(struct ledger *ledger, uint32_t *config)
{
    while (draw(ledger, config))
        if (!ledger_is_started(ledger, space_key(ledger->space, config)))
            return true;
    return false;
}
