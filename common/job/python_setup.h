/* What the Python worker, which reads no job file, is told of a job. */
#ifndef ISOTUNE_JOB_PYTHON_SETUP_H
#define ISOTUNE_JOB_PYTHON_SETUP_H

#include "common/job/job.h"

/* Adds the job's evaluated members to a `setup` message. */
void python_setup_add(cJSON *setup, const struct job *job);

#endif
