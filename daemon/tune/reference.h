/* Choosing the reference, and running it once on each device to make the shared inputs. */
#ifndef ISOTUNE_DAEMON_TUNE_REFERENCE_H
#define ISOTUNE_DAEMON_TUNE_REFERENCE_H

#include "daemon/tune/candidate.h"

/*
 * Where the job names none, the reference is the default or else the first config that runs. That
 * hunt uses trials: one that fails is recorded like any other, and one that works is timed later.
 */
struct hunt {
    uint32_t *config; /* once it is settled, if it is a config */
    bool settled;
    size_t step;       /* 0 is the default, then the list of the space */
    bool in_any_order; /* the list is given up: whichever trial comes first will do */
};

void hunt_clear(struct hunt *hunt);
void reference_advance(struct tuning *tuning);
bool reference_is_out(const struct tuning *tuning);
void reference_finish(struct candidate *candidate, const cJSON *result, struct site *site);
/* Warns if nearly all configs contradict the reference. */
void reference_review(struct tuning *tuning);

#endif
