/* Daemons of other allocations tune nothing for this one, but they hold results of its user. */
#ifndef ISOTUNE_OUTSIDE_H
#define ISOTUNE_OUTSIDE_H

#include <stdbool.h>

/* Into the daemon at `own`, from each of dial_list_outside that listens. A failure is a warning. */
void outside_copy_results(const char *own, bool own_only);

#endif
