#include "common/search/history.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

/* What a full history keeps. */
enum {
    KEEP_BEST = 96,
    KEEP_IN_FLIGHT = 64,
    KEEP_OTHERS = 96
};

void history_init(struct history *history, const struct visited *visited)
{
    *history = (struct history){.visited = visited,
                                .configs = xcalloc(MODEL_CAPACITY, visited->config_bytes)};
}

void history_clear(struct history *history)
{
    free(history->configs);
}

const uint32_t *history_config(const struct history *history, size_t index)
{
    return history->configs + index * history->visited->parameter_count;
}

static int compare_times(const void *left, const void *right, void *entries)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const struct entry *entry = entries;
    if (entry[a].time_ms != entry[b].time_ms)
        return entry[a].time_ms < entry[b].time_ms ? -1 : 1;
    return (a > b) - (a < b);
}

void history_rank(struct history *history)
{
    history->working = 0;
    for (size_t i = 0; i < history->count; i++)
        if (isfinite(history->entries[i].time_ms))
            history->ranking[history->working++] = i;
    qsort_r(history->ranking, history->working, sizeof *history->ranking, compare_times,
            history->entries);
}

static void store(struct history *history, struct entry entry, const uint32_t *config)
{
    memmove(history->configs + history->count * history->visited->parameter_count, config,
            history->visited->config_bytes);
    history->entries[history->count++] = entry;
}

/* Keeps the best, the newest in flight, and an even selection of the rest. */
static void thin_out(struct history *history)
{
    bool keep[MODEL_CAPACITY] = {0};
    size_t in_flight = 0, others = 0, count = history->count;
    history_rank(history);
    for (size_t rank = 0; rank < history->working && rank < KEEP_BEST; rank++)
        keep[history->ranking[rank]] = true;
    for (size_t i = count; i-- > 0;) {
        if (isnan(history->entries[i].time_ms))
            keep[i] = ++in_flight <= KEEP_IN_FLIGHT;
        else
            others += !keep[i];
    }
    history->count = 0;
    for (size_t i = 0, credit = 0; i < count; i++) {
        if (!keep[i] && !isnan(history->entries[i].time_ms)) {
            credit += KEEP_OTHERS;
            keep[i] = credit >= others;
            credit -= keep[i] ? others : 0;
        }
        if (keep[i])
            store(history, history->entries[i], history_config(history, i));
    }
    history->reordered = true;
}

void history_note(struct history *history, const uint32_t *config, double time_ms)
{
    uint64_t key = space_key(history->visited->space, config);
    for (size_t i = history->count; i-- > 0;) {
        if (history->entries[i].key == key) {
            history->entries[i].time_ms = time_ms;
            return;
        }
    }
    if (history->count == MODEL_CAPACITY)
        thin_out(history);
    store(history, (struct entry){key, time_ms}, config);
}

/*
 * Ranks, not times: one config that is a hundred times slower must not flatten the differences
 * among the good ones. The cube spends the model's effort on those, and failures count as slowest.
 */
float history_targets(const struct history *history, bool with_failures, float *targets)
{
    const struct entry *entries = history->entries;
    float told = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < history->count; i++) {
        bool counts = with_failures ? !isnan(entries[i].time_ms) : isfinite(entries[i].time_ms);
        targets[i] = counts ? 0 : NAN;
        told += counts;
    }
    for (size_t rank = 0, first_equal = 0; rank < history->working; rank++) {
        if (entries[history->ranking[rank]].time_ms >
            entries[history->ranking[first_equal]].time_ms)
            first_equal = rank;
        float merit = 1 - (float)first_equal / (float)history->working;
        float target = targets[history->ranking[rank]] = merit * merit * merit;
        sum += target;
        squares += target * target;
    }
    float mean = sum / told, deviation = sqrtf(fmaxf(squares / told - mean * mean, 1e-4F));
    for (size_t i = 0; i < history->count; i++)
        targets[i] = (targets[i] - mean) / deviation;
    return (1 - mean) / deviation;
}
