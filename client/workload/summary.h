/* A workload's answer as text for people, of bounded length. summary.h calls these. */
#ifndef ISOTUNE_WORKLOAD_SUMMARY_H
#define ISOTUNE_WORKLOAD_SUMMARY_H

#include "common/base/json.h"

/* Appends the rows under the title, each after a line end. */
void workload_summary_write(struct buf *out, const cJSON *answer);
/* Appends, for an answer with `uncovered` problems, what to do about them. */
void workload_summary_write_failure(struct buf *out, const cJSON *answer);
/* Prints, on standard error, which problems have a config that was not measured there. */
void workload_summary_warn(const cJSON *answer);

#endif
