/* Whether a job's outputs may be larger than what a right kernel writes of them. */
#ifndef ISOTUNE_JOB_PADDING_H
#define ISOTUNE_JOB_PADDING_H

#include "common/job/job.h"

/*
 * `other` is one of a job's validations. Padding is ruled out if its outputs have changed in size,
 * and only in proportion to the constants that it changes. False for a job without arguments.
 */
bool padding_is_possible(const struct job *other);

#endif
