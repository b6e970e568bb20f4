/* The results of a job with a workload, which are those of a stored job for each problem. */
#ifndef ISOTUNE_REPORT_WORKLOAD_RESULTS_H
#define ISOTUNE_REPORT_WORKLOAD_RESULTS_H

#include "client/request.h"

struct workload_results {
    struct session session;
    struct loaded_job *loaded;
    cJSON *picks;    /* of --set */
    cJSON *answer;   /* of `best`, as far as it is known */
    cJSON *problems; /* its entries that --set leaves, each problem once with all its weight */
};

/* The first operand is such a job's file. Clear `results` even after a failure; never move it. */
bool workload_results_fetch(const struct options *options, struct workload_results *results,
                            struct err *err);
/* Asks again, for the job as it was loaded. */
bool workload_results_refresh(const struct options *options, struct workload_results *results,
                              struct err *err);
/* The answer as far as it is known, also of a workload that is unfinished or that no set covers. */
request_look_up workload_results_ask;
/* Those of one of its `problems`, or ERR_MISS. Clear `one` even after a failure. */
bool workload_results_of(struct workload_results *results, const cJSON *entry, struct results *one,
                         struct err *err);
void workload_results_clear(struct workload_results *results);

/* The answer, with the `candidates` of all problems, each having its `problem`. */
bool workload_results_write_json(struct buf *out, struct workload_results *results,
                                 struct err *err);
/* As for one problem, after a column for each constant. */
bool workload_results_write_csv(struct buf *out, struct workload_results *results, struct err *err);
bool workload_results_write_html(struct buf *out, struct workload_results *results,
                                 struct err *err);

#endif
