/* How far a job has come (docs/protocol.md). */
#ifndef ISOTUNE_DAEMON_TUNE_PROGRESS_H
#define ISOTUNE_DAEMON_TUNE_PROGRESS_H

#include "daemon/tune/tuning.h"

cJSON *progress_new(const struct tuning *tuning);

#endif
