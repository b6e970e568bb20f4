/* How far a job has come, as clients see it (docs/protocol.md). */
#ifndef ISOTUNE_DAEMON_API_PROGRESS_H
#define ISOTUNE_DAEMON_API_PROGRESS_H

#include "daemon/tune/tuning.h"

cJSON *progress_new(const struct tuning *tuning);

#endif
