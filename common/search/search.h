/* Strategies behind ask and tell. No I/O or clock; use one search from one thread at a time. */
#ifndef ISOTUNE_SEARCH_H
#define ISOTUNE_SEARCH_H

#include "common/job/job.h"
#include "common/space/space.h"

enum {
    SEARCH_MAX_SUGGESTIONS = 64
};

struct search;

/*
 * The `budget` to give a job's search. A job that allows many candidates usually stops sooner, when
 * its patience or its time runs out. `patience` is UINT64_MAX for none.
 */
uint64_t search_expected_length(uint64_t candidates, uint64_t patience);

/* Borrows `space`. `budget` is how many configs are expected to be tried in all. */
struct search *search_new(struct space *space, const struct search_settings *settings,
                          uint64_t budget);
void search_free(struct search *search);

/* Borrows `count` configs, end to end. Those in the space are asked first, in this order. */
void search_begin_with(struct search *search, const uint32_t *configs, size_t count);

/*
 * Writes a valid config that was never asked, claimed or told; false when none is left. It never
 * waits for an answer: any number may be in flight.
 */
bool search_ask(struct search *search, uint32_t *config);
/* The caller tries this config of its own accord, so it is in flight and will not be asked. */
void search_claim(struct search *search, const uint32_t *config);
/* For any config, asked or not; one outside the space is ignored. A failure's time is INFINITY. */
void search_tell(struct search *search, const uint32_t *config, double time_ms);
/* What a config's compile took, or has taken so far. Only `auto` heeds it. */
void search_charge(struct search *search, const uint32_t *config, double seconds, bool finished);
/*
 * An earlier winner for the first population, best first. Ignored if it is not in the space. Give
 * runners-up too: eight are tried, chosen to differ. Random and exhaustive search take none.
 */
void search_suggest(struct search *search, const uint32_t *config);

#endif
