/* One thing to compile and run for a job, on its way through the pipeline. */
#ifndef ISOTUNE_DAEMON_TUNE_CANDIDATE_H
#define ISOTUNE_DAEMON_TUNE_CANDIDATE_H

#include <sys/queue.h>

#include "common/job/outcome.h"
#include "common/job/plan.h"
#include "daemon/process/process.h"

/* Each purpose has a module that takes its results. */
enum purpose {
    PURPOSE_TRIAL,     /* trials.c: a config of the search */
    PURPOSE_REFERENCE, /* reference.c: makes inputs and expected outputs */
    PURPOSE_CANARY,    /* health.c: known to work, so it tests the device */
    PURPOSE_FINALIST,  /* final.c */
    PURPOSE_SUPPORT,   /* the back end's own kernels; only compiled */
};

/* A run that the machine spoiled, or whose failure needs confirming, goes back to COMPILED. */
enum candidate_state {
    CANDIDATE_NEW,
    CANDIDATE_COMPILING,
    CANDIDATE_COMPILED,
    CANDIDATE_RUNNING
};

struct candidate {
    TAILQ_ENTRY(candidate) link;
    struct tuning *tuning;
    enum purpose purpose;
    enum candidate_state state;
    const char *unit; /* NULL if there is nothing to compile or launch */
    uint32_t *config;
    struct plan *plan;
    struct site *site;     /* where it must run, or NULL for anywhere */
    struct runner *runner; /* while it runs; a finalist keeps one throughout */
    cJSON *record;         /* what is known so far */
    bool counted;          /* its result goes to the store and the budget */
    bool forced;           /* no budget drops it */
    bool needs_fresh;      /* a reused worker will not do */
    bool repeats_prepare;  /* a canary that does only what the reference did */
    int attempts, doubts;
    cJSON *first_fault; /* while a second run looks for its cause */

    struct process *compiler;
    double compile_started_s;
    bool compile_settled, dropped;
    cJSON *binary;
    int binary_fd;
    char *folder;
};

/*
 * Adds it to the job. A NULL `config` is the support unit, or the reference's kernel if it has one.
 * Returns NULL, having ended the job, if its expressions cannot be evaluated.
 */
struct candidate *candidate_new(struct tuning *tuning, enum purpose purpose,
                                const uint32_t *config);
/* Takes it off the job, and kills whatever is working on it. */
void candidate_drop(struct candidate *candidate);
/* For compile.c, once the compiler of a dropped candidate has gone. */
void candidate_free(struct candidate *candidate);
void candidate_move_to_front(struct candidate *candidate);
/* Its config or kernel, for a message. The caller frees it. */
char *candidate_describe(const struct candidate *candidate);

/* The members that `compile`, `prepare` and `run` requests share. */
cJSON *candidate_request(const struct candidate *candidate, const char *type);

/* A result made by the daemon. */
cJSON *result_new(enum outcome outcome, const char *detail);
/* A worker's result with only its known members, cleaned; NULL if it has no valid outcome. */
cJSON *result_from_message(const cJSON *message);
bool result_has_outcome(const cJSON *result, enum outcome outcome);
bool result_is_ok(const cJSON *result);
/* The candidate's record with the result's members. The caller owns it. */
cJSON *candidate_record(const struct candidate *candidate, const cJSON *result);

/* Hands a result to the module of its purpose, which may drop the candidate. `site` is where it
 * ran. */
void candidate_finish(struct candidate *candidate, const cJSON *result, struct site *site);
/* Puts it back after trouble with the machine; too much of that ends the job. */
void candidate_retry(struct candidate *candidate, const char *why);

#endif
