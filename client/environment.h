/* What a job is told of the process that asks for it. */
#ifndef ISOTUNE_ENVIRONMENT_H
#define ISOTUNE_ENVIRONMENT_H

#include "common/job/job.h"

/* A new object of the variables by which that language's programs find what they need. */
cJSON *environment_for_programs(const struct language *language);
/* Puts this process's `visible_devices`, `device_order` and, if there is one, `environment`. */
void environment_fill_params(cJSON *params);

#endif
