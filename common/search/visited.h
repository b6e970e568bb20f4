/* Which configs a search has used, at 12 bytes a slot, and two orders that reach all the others. */
#ifndef ISOTUNE_VISITED_H
#define ISOTUNE_VISITED_H

#include "common/space/space.h"
#include "common/space/word_map.h"

enum visited_mark {
    VISITED_STARTED = 1,
    VISITED_TOLD = 2,
    VISITED_DRAWN = 4
};

struct visited {
    struct space *space;
    const struct parameter *parameters;
    size_t parameter_count, config_bytes;
    uint64_t started, told;
    struct word_map marks;
    struct rng rng;
    bool listing, listed_all;
    uint32_t cursor[JOB_MAX_PARAMETERS];
};

void visited_init(struct visited *visited, struct space *space, uint64_t seed);
void visited_clear(struct visited *visited);
/* False if the config had this mark already. */
bool visited_mark(struct visited *visited, const uint32_t *config, enum visited_mark mark);
bool visited_is_started(const struct visited *visited, uint64_t key);

/*
 * The next config not yet started, in list order or in the seed's random order. Neither order
 * depends on what was started. False only when the space is used up.
 */
bool visited_next_listed(struct visited *visited, uint32_t *config);
bool visited_next_random(struct visited *visited, uint32_t *config);

#endif
