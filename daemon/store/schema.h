/* The format of the results store, described in docs/architecture.md. */
#ifndef ISOTUNE_DAEMON_STORE_SCHEMA_H
#define ISOTUNE_DAEMON_STORE_SCHEMA_H

#include "daemon/store/db.h"

enum {
    STORE_VERSION = 2
};

/* Creates the store if it is absent. One that is corrupt, foreign or newer is refused unchanged. */
struct db *schema_open(const char *path, struct err *err);

#endif
