/* The numbers of this folder for the Python worker, whose policy.py reads them. */
#ifndef ISOTUNE_POLICY_JSON_H
#define ISOTUNE_POLICY_JSON_H

#include "common/job/job.h"

/* The `policy` member of a `setup` message (docs/workers.md). The caller owns it. */
cJSON *policy_to_json(const struct job *job);

#endif
