/* `--set` as a choice among stored problems. */
#ifndef ISOTUNE_REPORT_PICKS_H
#define ISOTUNE_REPORT_PICKS_H

#include "client/request.h"

/* For each constant that a --set names, the array of its values. NULL with ERR_INPUT. */
cJSON *picks_read(const struct options *options, struct err *err);
/* Whether the problem has one of the values of each. */
bool picks_allow(const cJSON *picks, const cJSON *problem);
/*
 * Loads the first operand. A --set of a constant that its workload varies only picks. Any other
 * changes the job, by its first value, and `picks` gains what that value comes to.
 */
struct loaded_job *picks_load(const struct options *options, cJSON *picks, struct err *err);
/* Whether the first operand is the file of a job with a workload. */
bool picks_names_workload(const struct options *options);

#endif
