/* What every stage of one job works with: the order, the stored results and the pipeline. */
#ifndef ISOTUNE_DAEMON_TUNE_STUDY_H
#define ISOTUNE_DAEMON_TUNE_STUDY_H

#include "daemon/exec/pipeline.h"
#include "daemon/store/results.h"
#include "daemon/store/summary.h"
#include "daemon/tune/budget.h"

/* Counts over all of a daemon's jobs. */
struct tally {
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t machine_errors; /* grows when what is known of the devices may be out of date */
};

/* tuning.c owns it. The stages read it, and change it only through calls. */
struct study {
    struct order order;
    const struct job *job;
    struct problem problem;  /* its own */
    const uint32_t *serving; /* a config that a workload needs in the final, or NULL; borrowed */
    struct budget budget; /* the job's, or less once the clients who wanted that much have left */
    struct job_row row;   /* its id is 0 for a verify, which stores nothing */
    struct results results;
    struct pipeline *pipeline;
    const struct settings *settings;
    struct tally *tally;
    uint64_t last_problem_id;
    double now_s;     /* of this pass */
    struct err error; /* once set, the job is ending */
};

/* Ends the job, unless it is ending already. Nothing is torn down until the stages have returned.
 */
void study_fail(struct study *study, enum err_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* For trouble with the machine. */
void study_fail_blameless(struct study *study, const char *why);
bool study_has_failed(const struct study *study);
/* Ends a sequence of store calls; a failure ends the job. */
bool study_check_store(struct study *study);
void study_warn(struct study *study, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* As pipeline_add, on the job's own problem. NULL if the job has failed, or fails by this. */
struct task *study_add_task(struct study *study, const uint32_t *config);
/* The same, with a purpose other than the search, and queued unless it is a finalist. */
struct task *study_add_task_for(struct study *study, const uint32_t *config, enum purpose purpose,
                                int device);
/* Whether the reference has run on that device. */
bool study_has_inputs(const struct study *study, size_t device);
const struct device *study_device(const struct study *study, size_t device);

#endif
