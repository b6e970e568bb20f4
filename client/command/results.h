/* What `results` writes, for `report` too. `name` is a format's, such as "html". */
#ifndef ISOTUNE_COMMAND_RESULTS_H
#define ISOTUNE_COMMAND_RESULTS_H

#include "client/report/workload_results.h"

/* A workload as a whole or, if --set leaves one problem, as the job that this is alone. */
bool results_write_workload(struct buf *out, const char *name, const struct options *options,
                            struct workload_results *results, struct err *err);
/* On standard error, if they were checked by an earlier release. */
void results_warn_if_old(const cJSON *answer);

#endif
