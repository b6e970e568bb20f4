/* How far a float may be from the reference's: |got - expected| <= atol + rtol * |expected|. */
#ifndef ISOTUNE_TOLERANCE_H
#define ISOTUNE_TOLERANCE_H

#include "common/job/dtype.h"
#include "worker/run/task.h"

struct tolerance {
    double rtol, atol;
};

/* The typical size of the values that a TASK_SURVEY saw; 0 if none was of ordinary size. */
double tolerance_magnitude(const struct finding *survey);
/* Members of `given` that are negative take the default for the type and magnitude. */
struct tolerance tolerance_for(enum dtype type, double magnitude, struct tolerance given);

#endif
