/* Why the configs of a job failed. docs/results.md describes the members. */
#ifndef ISOTUNE_EXPLANATION_H
#define ISOTUNE_EXPLANATION_H

#include "common/job/job.h"

/* `results` is that method's result, with all its pages. The caller owns the object. */
cJSON *explanation_new(const struct job *job, const cJSON *results);

#endif
