/*
 * What a config will cost to try, as a trend over the features that is fitted to the compiles so
 * far. Compiles that are still running count too: they are the dear ones, and would report last.
 */
#ifndef ISOTUNE_PRICES_H
#define ISOTUNE_PRICES_H

#include "common/search/features.h"
#include "common/search/ledger.h"

struct prices;

/* Borrows both. */
struct prices *prices_new(const struct ledger *ledger, const struct features *features);
void prices_free(struct prices *prices);
/* A later note on a config replaces an earlier one. */
void prices_note(struct prices *prices, const uint32_t *config, double seconds, bool finished);
void prices_fit(struct prices *prices);
/* After prices_fit. At least 1, and exactly 1 for all while no compile has been slow. */
float prices_of(const struct prices *prices, const uint32_t *config);

#endif
