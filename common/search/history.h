/* The configs that the model learns from: all of them at first, later a bounded selection. */
#ifndef ISOTUNE_HISTORY_H
#define ISOTUNE_HISTORY_H

#include "common/search/model.h"
#include "common/search/visited.h"

struct entry {
    uint64_t key;
    double time_ms; /* NAN in flight, INFINITY for a failure */
};

struct history {
    const struct visited *visited;
    struct entry entries[MODEL_CAPACITY];
    uint32_t *configs;
    size_t count;
    bool reordered; /* set when entries were dropped; the user clears it */
    /* After history_rank: the entries that worked, fastest first. */
    size_t ranking[MODEL_CAPACITY], working;
};

void history_init(struct history *history, const struct visited *visited);
void history_clear(struct history *history);
const uint32_t *history_config(const struct history *history, size_t index);
/* Adds the config, or sets its time. */
void history_note(struct history *history, const uint32_t *config, double time_ms);
void history_rank(struct history *history);
/*
 * After history_rank: what to model for each entry, higher for better; NAN in flight, and for a
 * failure unless `with_failures`. Returns the highest.
 */
float history_targets(const struct history *history, bool with_failures, float *targets);

#endif
