/*
 * The problems of a job with a `workload`. Each is an ordinary job, with the key that it has alone,
 * so its results serve either way. The job that holds them is read at the first.
 */
#ifndef ISOTUNE_JOB_WORKLOAD_H
#define ISOTUNE_JOB_WORKLOAD_H

#include "common/job/job.h"

enum {
    WORKLOAD_MAX_ENTRIES = 10000
};

struct workload_entry {
    size_t problem; /* entries that repeat one share it */
    double weight;
};

struct workload {
    struct workload_entry *entries; /* in the job's order */
    size_t entry_count;
    cJSON **problems; /* each is the job's `problem`, as written, with an entry's changes */
    size_t problem_count;
    struct string_list varied; /* the constants that any entry sets */
    uint64_t max_configs;      /* UINT64_MAX for no limit */
};

/* NULL with ERR_INPUT. `json` is a job that has a `workload`. */
struct workload *workload_parse(const cJSON *json, struct err *err);
void workload_free(struct workload *workload);
/* That job's JSON at one of the problems, without the workload. */
cJSON *workload_job_json(const struct workload *workload, const cJSON *json, size_t problem);
/* The same, parsed for the job's device. An error begins with the entry's place. */
struct job *workload_job(const struct job *job, size_t problem, struct err *err);
/*
 * One for each problem, after those that are only written differently have been merged in the job's
 * workload. The caller frees them and the list. NULL after an error.
 */
struct job **workload_jobs(struct job *job, struct err *err);

#endif
