/* The `probe` role: lists the devices that a language runs on, and its compiler. */
#ifndef ISOTUNE_PROBE_H
#define ISOTUNE_PROBE_H

#include "worker/session.h"

/* Returns the exit status. */
int role_probe(struct session *session);

#endif
