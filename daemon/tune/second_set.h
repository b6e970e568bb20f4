/* The second set of inputs: other data of the job's own sizes, on which finalists are checked. */
#ifndef ISOTUNE_DAEMON_TUNE_SECOND_SET_H
#define ISOTUNE_DAEMON_TUNE_SECOND_SET_H

#include "daemon/tune/panel.h"

enum {
    SECOND_DATA_SEED = 1
};

/* Zero it to begin. Its panel has no members, and stays open until the job ends. */
struct second_set {
    struct panel panel;
    bool has_begun;
};

/* Has it made, or warns why not. True once that is settled. For after the reference has run. */
bool second_set_advance(struct second_set *set, const struct reference_state *reference);
/* Once it is settled. NULL if the job has none. */
const struct problem *second_set_problem(const struct second_set *set);

#endif
