/*
 * A workload taken apart: for each distinct problem its job, and an ordinary answer whose `best` is
 * the config that serves it. All that handles one problem can then handle a workload.
 */
#ifndef ISOTUNE_WORKLOAD_PARTS_H
#define ISOTUNE_WORKLOAD_PARTS_H

#include "client/load/load.h"

struct part {
    struct loaded_job *loaded;
    cJSON *answer; /* owned, or NULL */
};

struct parts {
    const struct workload *workload;
    struct part *items; /* as the workload's `problems` */
    size_t count;
};

/* Borrows `loaded`, which has a workload. Clear `parts` even after a failure. */
bool parts_init(struct parts *parts, const struct loaded_job *loaded, struct err *err);
void parts_clear(struct parts *parts);
/*
 * Gives the parts their answers from a workload's. That is the whole workload's, or if some parts
 * have answers, the one of just those problems.
 */
bool parts_split(struct parts *parts, const cJSON *answer, struct err *err);
/* The workload's answer, once every part has one. */
cJSON *parts_join(const struct parts *parts);
/* The distinct configs of the answers so far, as a new array. */
cJSON *parts_configs(const struct parts *parts);

/* Appends "M=16,N=64": the constants that the workload sets, at that problem. */
void parts_write_problem(struct buf *out, const struct parts *parts, size_t index);

#endif
