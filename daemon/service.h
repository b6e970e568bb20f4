/* The life of the daemon: start, readiness, watchdog, idleness, reloads, and an orderly end. */
#ifndef ISOTUNE_DAEMON_SERVICE_H
#define ISOTUNE_DAEMON_SERVICE_H

#include "daemon/settings.h"

/*
 * A reload replaces `settings` by settings_load with `config`. `socket` may be NULL under socket
 * activation, and `idle_s` 0 to stay for ever.
 */
bool service_run(struct settings *settings, const char *config, const char *socket,
                 const char *state_folder, double idle_s, struct err *err);

#endif
