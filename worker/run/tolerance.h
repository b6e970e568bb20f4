/* How far a float may be from the reference's: |got - expected| <= atol + rtol * |expected|. */
#ifndef ISOTUNE_TOLERANCE_H
#define ISOTUNE_TOLERANCE_H

#include "common/job/dtype.h"
#include "worker/run/task.h"

struct tolerance {
    double rtol, atol;
};

/* Members of `given` that are negative take the default for the type and magnitude. */
struct tolerance tolerance_for(enum dtype type, double magnitude, struct tolerance given);

#endif
