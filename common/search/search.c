#include "common/search/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/search/evolution.h"
#include "common/search/guided.h"

enum {
    SUGGESTIONS_TRIED = 8
};

enum {
    LENGTH_PER_PATIENCE = 10,
    LENGTH_WITHOUT_PATIENCE = 300
};

struct search {
    enum strategy strategy;
    struct visited visited;
    struct evolution *evolution; /* at most one of these two */
    struct guided *guided;
    const uint32_t *opening; /* from search_begin_with, not yet asked */
    size_t opening_count;
    uint32_t *suggestions;
    size_t suggestion_count, suggestions_used; /* the used ones come first */
};

uint64_t search_expected_length(uint64_t candidates, uint64_t patience)
{
    uint64_t most = patience < UINT64_MAX / LENGTH_PER_PATIENCE ? LENGTH_PER_PATIENCE * patience
                                                                : LENGTH_WITHOUT_PATIENCE;
    return candidates < most ? candidates : most;
}

struct search *search_new(struct space *space, const struct search_settings *settings,
                          uint64_t budget)
{
    struct search *search = xcalloc(1, sizeof *search);
    visited_init(&search->visited, space, settings->seed);
    search->strategy = space_size(space).raw > 1 ? settings->strategy : STRATEGY_EXHAUSTIVE;
    search->suggestions = xcalloc(SEARCH_MAX_SUGGESTIONS, search->visited.config_bytes);
    if (search->strategy == STRATEGY_EVOLUTION)
        search->evolution = evolution_new(&search->visited, settings);
    if (search->strategy == STRATEGY_AUTO)
        search->guided = guided_new(&search->visited, settings->seed, budget);
    return search;
}

void search_free(struct search *search)
{
    if (!search)
        return;
    evolution_free(search->evolution);
    guided_free(search->guided);
    visited_clear(&search->visited);
    free(search->suggestions);
    free(search);
}

void search_begin_with(struct search *search, const uint32_t *configs, size_t count)
{
    search->opening = configs;
    search->opening_count = count;
}

static bool next_of_opening(struct search *search, uint32_t *config)
{
    struct visited *visited = &search->visited;
    while (search->opening_count > 0) {
        memcpy(config, search->opening, visited->config_bytes);
        search->opening += visited->parameter_count;
        search->opening_count--;
        if (space_contains(visited->space, config) &&
            !visited_is_started(visited, space_key(visited->space, config)))
            return true;
    }
    return false;
}

static uint32_t *suggestion(const struct search *search, size_t index)
{
    return search->suggestions + index * search->visited.parameter_count;
}

void search_suggest(struct search *search, const uint32_t *config)
{
    /* Random and exhaustive have no population, and keep the order that their seed gives. */
    if (!search->evolution && !search->guided)
        return;
    if (search->suggestion_count == SEARCH_MAX_SUGGESTIONS ||
        !space_contains(search->visited.space, config))
        return;
    for (size_t i = 0; i < search->suggestion_count; i++)
        if (memcmp(suggestion(search, i), config, search->visited.config_bytes) == 0)
            return;
    memcpy(suggestion(search, search->suggestion_count++), config, search->visited.config_bytes);
    if (search->guided)
        guided_skip_opening(search->guided);
}

static bool resembles_a_used_one(const struct search *search, const uint32_t *config)
{
    for (size_t used = 0; used < search->suggestions_used; used++) {
        size_t differences = 0;
        for (size_t i = 0; i < search->visited.parameter_count; i++)
            differences += config[i] != suggestion(search, used)[i];
        if (differences < 2)
            return true;
    }
    return false;
}

/*
 * Takes the next suggestion, preferring one unlike those already used: earlier winners often
 * resemble each other, and the search finds a config's neighbours by itself.
 */
static void use_suggestion(struct search *search, uint32_t *config)
{
    size_t first = search->suggestions_used, chosen = first, bytes = search->visited.config_bytes;
    while (chosen < search->suggestion_count &&
           resembles_a_used_one(search, suggestion(search, chosen)))
        chosen++;
    if (chosen == search->suggestion_count)
        chosen = first;
    memcpy(config, suggestion(search, chosen), bytes);
    memmove(suggestion(search, first + 1), suggestion(search, first), (chosen - first) * bytes);
    memcpy(suggestion(search, search->suggestions_used++), config, bytes);
}

static bool next_suggestion(struct search *search, uint32_t *config)
{
    while (search->suggestions_used < search->suggestion_count &&
           search->suggestions_used < SUGGESTIONS_TRIED) {
        use_suggestion(search, config);
        if (!visited_is_started(&search->visited, space_key(search->visited.space, config)))
            return true;
    }
    return false;
}

static bool propose(struct search *search, uint32_t *config)
{
    struct space_size size = space_size(search->visited.space);
    if (size.exact && (double)search->visited.started >= size.valid)
        return false;
    if (next_of_opening(search, config))
        return true;
    if (search->strategy == STRATEGY_EXHAUSTIVE)
        return visited_next_listed(&search->visited, config);
    return next_suggestion(search, config) ||
           (search->evolution && evolution_propose(search->evolution, config)) ||
           (search->guided && guided_propose(search->guided, config)) ||
           visited_next_random(&search->visited, config);
}

static void start(struct search *search, const uint32_t *config)
{
    if (visited_mark(&search->visited, config, VISITED_STARTED) && search->guided)
        guided_start(search->guided, config);
}

bool search_ask(struct search *search, uint32_t *config)
{
    if (!propose(search, config))
        return false;
    start(search, config);
    return true;
}

void search_claim(struct search *search, const uint32_t *config)
{
    if (space_contains(search->visited.space, config))
        start(search, config);
}

void search_tell(struct search *search, const uint32_t *config, double time_ms)
{
    if (!space_contains(search->visited.space, config))
        return;
    visited_mark(&search->visited, config, VISITED_STARTED);
    if (!isfinite(time_ms))
        time_ms = INFINITY;
    bool is_news = visited_mark(&search->visited, config, VISITED_TOLD);
    if (search->evolution && is_news)
        evolution_tell(search->evolution, config, time_ms);
    if (search->guided)
        guided_tell(search->guided, config, time_ms);
}

void search_charge(struct search *search, const uint32_t *config, double seconds, bool finished)
{
    if (search->guided && space_contains(search->visited.space, config))
        guided_charge(search->guided, config, seconds, finished);
}
