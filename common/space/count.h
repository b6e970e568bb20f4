/* Exact counting of a group. */
#ifndef ISOTUNE_COUNT_H
#define ISOTUNE_COUNT_H

#include "common/space/group.h"

/* Sets the group's diagram and count, unless that takes too much work or memory or a rule is in
 * error. */
bool count_exactly(struct group *group, uint64_t max_work);

#endif
