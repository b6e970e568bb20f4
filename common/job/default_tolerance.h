/* The tolerance of a type where the job gives none. docs/checking.md gives the reasons. */
#ifndef ISOTUNE_DEFAULT_TOLERANCE_H
#define ISOTUNE_DEFAULT_TOLERANCE_H

#include "common/job/dtype.h"

struct default_tolerance {
    double rtol, atol_share; /* the latter of the reference's magnitude */
};

/* Zero for integers. An `rtol` that is not negative replaces the type's, and caps the share. */
struct default_tolerance default_tolerance(enum dtype type, double rtol);

#endif
