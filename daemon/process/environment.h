/* The clean environment that a worker starts with. */
#ifndef ISOTUNE_DAEMON_PROCESS_ENVIRONMENT_H
#define ISOTUNE_DAEMON_PROCESS_ENVIRONMENT_H

#include "common/base/json.h"

/* What the daemon passes on of its own, overridden by the strings in `extra` (may be NULL). */
char **environment_new(const cJSON *extra, const char *visible_devices);
void environment_free(char **environment);

#endif
