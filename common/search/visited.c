#include "common/search/visited.h"

#include <string.h>

enum {
    MAX_REPEATED_DRAWS = 64
};

void visited_init(struct visited *visited, struct space *space, uint64_t seed)
{
    *visited = (struct visited){.space = space, .rng = {rng_mix(seed)}};
    visited->parameters = space_parameters(space, &visited->parameter_count);
    visited->config_bytes = visited->parameter_count * sizeof(uint32_t);
}

void visited_clear(struct visited *visited)
{
    word_map_clear(&visited->marks);
}

bool visited_mark(struct visited *visited, const uint32_t *config, enum visited_mark mark)
{
    uint64_t key = space_key(visited->space, config);
    uint32_t marks = word_map_get(&visited->marks, key);
    if (marks & mark)
        return false;
    word_map_put(&visited->marks, key, marks | mark);
    visited->started += mark == VISITED_STARTED;
    visited->told += mark == VISITED_TOLD;
    return true;
}

bool visited_is_started(const struct visited *visited, uint64_t key)
{
    return word_map_get(&visited->marks, key) & VISITED_STARTED;
}

static bool advance_cursor(struct visited *visited, uint32_t *config)
{
    if (!visited->listed_all)
        visited->listed_all = !(visited->listing ? space_next(visited->space, visited->cursor)
                                                 : space_first(visited->space, visited->cursor));
    visited->listing = true;
    if (!visited->listed_all)
        memcpy(config, visited->cursor, visited->config_bytes);
    return !visited->listed_all;
}

bool visited_next_listed(struct visited *visited, uint32_t *config)
{
    while (advance_cursor(visited, config))
        if (!visited_is_started(visited, space_key(visited->space, config)))
            return true;
    return false;
}

/* Samples while that finds new configs; the last few come from the list. */
static bool draw(struct visited *visited, uint32_t *config)
{
    for (int i = 0; i < MAX_REPEATED_DRAWS && space_sample(visited->space, &visited->rng, config);
         i++)
        if (visited_mark(visited, config, VISITED_DRAWN))
            return true;
    while (advance_cursor(visited, config))
        if (visited_mark(visited, config, VISITED_DRAWN))
            return true;
    return false;
}

bool visited_next_random(struct visited *visited, uint32_t *config)
{
    while (draw(visited, config))
        if (!visited_is_started(visited, space_key(visited->space, config)))
            return true;
    return false;
}
