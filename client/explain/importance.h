/* How much each parameter matters to the time, by the search's model of the configs that worked. */
#ifndef ISOTUNE_IMPORTANCE_H
#define ISOTUNE_IMPORTANCE_H

#include "common/job/job.h"

enum {
    IMPORTANCE_MIN_RESULTS = 20
};

/*
 * A new {"results", "predicted", "parameters": [{"name", "share"}]}, as docs/results.md describes
 * it, from the answer to `results`. NULL if fewer than two parameters have a choice of values.
 */
cJSON *importance_new(const struct job *job, const cJSON *results);

#endif
