/* The compile stage: limits that need no process, the cache, and compile workers. */
#ifndef ISOTUNE_DAEMON_TUNE_COMPILE_H
#define ISOTUNE_DAEMON_TUNE_COMPILE_H

#include "daemon/tune/candidate.h"

/* The candidate of this job that should be compiled next, or NULL. */
struct candidate *compile_next(const struct tuning *tuning);
/* Takes a place in the pool only if a compiler has to run. */
void compile_start(struct candidate *candidate);
/* Ends a job that waits for a compiler which cannot be killed. */
void compile_watch(struct tuning *tuning);

#endif
