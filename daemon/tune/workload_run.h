/*
 * A job with a workload, while the daemon works on it. Its host is the tuning that clients wait
 * for, and owns the pipeline. Each problem has tunings of its own on that pipeline, for a while.
 *
 *        +--> SEARCHING a group --> SETTLING it --+
 *   --> choose                                    +--> choose again, or end
 *        +--> CLOSING each problem in turn -------+
 *
 * Searching comes first. It also fills in what the choice of a set of configs leans on. A problem
 * is closed, by a final, until the config that is to serve it has passed one. A shard only
 * searches.
 */
#ifndef ISOTUNE_DAEMON_TUNE_WORKLOAD_RUN_H
#define ISOTUNE_DAEMON_TUNE_WORKLOAD_RUN_H

#include "daemon/tune/joint_search.h"
#include "daemon/tune/selection.h"

struct workload_run {
    struct joint_search search;
    enum {
        STAGE_CHOOSING,
        STAGE_SEARCHING,
        STAGE_SETTLING,
        STAGE_CLOSING
    } stage;
    int64_t *rows;           /* of its problems in the store, sorted */
    struct selection chosen; /* while its problems are closed, one after another */
    size_t closing;          /* the column */
    uint32_t *serving;       /* the config that its final must take in, or NULL */
};

/* Sets `host->workload`, and adds a row to the store for each problem that has none. */
bool workload_run_attach(struct tuning *host, struct err *err);
/* For when it has no work out. Accepts NULL. */
void workload_run_free(struct workload_run *run);

/* These stand in for the calls of tuning.h with the same ends. */
void workload_run_advance(struct workload_run *run, double now_s);
void workload_run_stop(struct workload_run *run, double now_s, const struct err *why,
                       bool may_wait);
bool workload_run_has_work_out(const struct workload_run *run);

/* Whether that stored job is one of its problems. */
bool workload_run_has_row(const struct workload_run *run, int64_t row);

#endif
