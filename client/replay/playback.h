/* Runs a strategy with a recording in the place of the workers. */
#ifndef ISOTUNE_PLAYBACK_H
#define ISOTUNE_PLAYBACK_H

#include "client/replay/recording.h"

struct playback {
    struct search_settings search;
    uint64_t candidates, in_flight;
    const struct recording *warm_start; /* or NULL */
};

/*
 * Keeps `in_flight` configs unanswered and answers the oldest first. Returns the rows in the order
 * asked, which the caller frees, or NULL if the warm start is of other parameters.
 */
size_t *playback_run(const struct playback *playback, const struct recording *recording,
                     size_t *count, struct err *err);

#endif
