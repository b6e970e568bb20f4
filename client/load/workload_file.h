/* A workload that a job keeps in a file: CSV, or JSON lines (docs/workloads.md). */
#ifndef ISOTUNE_WORKLOAD_FILE_H
#define ISOTUNE_WORKLOAD_FILE_H

#include "client/load/load.h"

/*
 * The entries that a saved file holds, as a job lists them, each with its "line". `own` is the
 * job's `problem`, or NULL. Errors are ERR_INPUT, and begin with the line if they have one.
 */
cJSON *workload_file_parse(const char *text, size_t len, const cJSON *own, struct err *err);
/* If the job's `workload` is a path, puts the entries in its place and their lines in `places`. */
bool workload_file_load(struct loaded_job *loaded, struct err *err);

#endif
