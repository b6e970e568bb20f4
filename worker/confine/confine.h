/* Which files each kind of worker may reach (docs/workers.md). */
#ifndef ISOTUNE_CONFINE_H
#define ISOTUNE_CONFINE_H

#include "worker/session.h"
#include "worker/toolchain.h"

/* Call it before any thread starts. Does nothing without Landlock, or with ISOTUNE_LANDLOCK=0. */
bool confine(const struct session *session, enum duty duty, struct err *err);

#endif
