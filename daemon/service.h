/* The life of the daemon: start, readiness, watchdog, idleness, and an orderly end. */
#ifndef ISOTUNE_DAEMON_SERVICE_H
#define ISOTUNE_DAEMON_SERVICE_H

#include "daemon/settings.h"

/* `socket` may be NULL under socket activation, and `idle_s` 0 to stay for ever. */
bool service_run(const struct settings *settings, const char *socket, const char *state_folder,
                 double idle_s, struct err *err);

#endif
