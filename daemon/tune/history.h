/* What a job takes from the store when it begins: its own results, and earlier winners. */
#ifndef ISOTUNE_DAEMON_TUNE_HISTORY_H
#define ISOTUNE_DAEMON_TUNE_HISTORY_H

#include "daemon/tune/tuning.h"

/* The job's seed, else that of the search which this run continues, else a new one. */
uint64_t history_seed(struct tuning *tuning);
/* False, having ended the job, if the store fails. */
bool history_take_up(struct tuning *tuning);

#endif
