/* The stores that other allocations' daemons have kept inside this one's state folder. */
#ifndef ISOTUNE_DAEMON_STORE_CONCURRENT_H
#define ISOTUNE_DAEMON_STORE_CONCURRENT_H

#include "daemon/store/state.h"

/* Moves in the results of each that no daemon holds. Call it only while no job is being tuned. */
void concurrent_merge(struct state *state);

#endif
