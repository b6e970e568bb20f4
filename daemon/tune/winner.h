/* From a finished final to a winner, its ties and its speed-up. */
#ifndef ISOTUNE_DAEMON_TUNE_WINNER_H
#define ISOTUNE_DAEMON_TUNE_WINNER_H

#include "daemon/tune/final.h"

/* Also stores the entrants' careful times, so call it inside a transaction. */
struct decision winner_decide(const struct final *final);
/* The fastest entrant that may win, or NULL. */
const uint32_t *winner_expected(const struct final *final);
/* Whether noise could explain the lead of the fastest over one that is too far behind to tie. */
bool winner_is_unclear(const struct final *final);
/* Whether enough of the final's rounds were disturbed to doubt it. */
bool winner_is_suspect(const struct final *final);

#endif
