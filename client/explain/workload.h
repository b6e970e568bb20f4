/* `explain` for a workload: each cause of failure once, with the problems that it was seen at. */
#ifndef ISOTUNE_EXPLAIN_WORKLOAD_H
#define ISOTUNE_EXPLAIN_WORKLOAD_H

#include "client/load/load.h"
#include "client/options.h"

/*
 * {"name", "workload"}, with an explanation and its "problem" for each distinct problem; one that
 * is not stored has only that and "miss". Appends the text. ERR_MISS if none is stored.
 */
cJSON *explain_workload(const struct options *options, const struct loaded_job *loaded,
                        struct buf *text, struct err *err);

#endif
