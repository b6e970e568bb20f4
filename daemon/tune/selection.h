/*
 * Which configs serve a workload. The set is chosen by the search's times, which all configs have,
 * and a config serves a problem only once it has passed that problem's final.
 */
#ifndef ISOTUNE_DAEMON_TUNE_SELECTION_H
#define ISOTUNE_DAEMON_TUNE_SELECTION_H

#include "daemon/tune/matrix.h"

enum {
    SELECTION_CURVE = 8 /* the loss is found for sets of up to so many */
};

struct selection {
    size_t *serving; /* for each column a line, or NO_PLACE if the set leaves it uncovered */
    size_t count;    /* of different lines */
    bool is_proven;
};

/* The best set within the job's `max_configs`, of what has been measured. */
struct selection selection_make(const struct matrix *matrix);
void selection_clear(struct selection *selection);
/* By the search's times; INFINITY if no set of that size covers all. */
double selection_loss_of_size(const struct matrix *matrix, size_t size);
/* Whether that column has had a final that its serving config, if any, passed. */
bool selection_is_checked(const struct matrix *matrix, const struct selection *selection,
                          size_t column);
/*
 * Chooses as if every config did as well as it possibly could where it has not run, and marks the
 * cells that the choice then leans on as wanted. False if there are none, so that no measurement
 * could change it. `with_curve` does the same for each smaller set.
 */
bool selection_want_cells(struct matrix *matrix, bool with_curve);

#endif
