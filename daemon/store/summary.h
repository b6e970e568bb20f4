/*
 * What tuning has found out about a job as a whole: its seed, reference, warnings and winner. These
 * calls change a loaded row; only the last one writes to the store.
 */
#ifndef ISOTUNE_DAEMON_STORE_SUMMARY_H
#define ISOTUNE_DAEMON_STORE_SUMMARY_H

#include "common/job/job.h"
#include "common/job/outcome.h"
#include "daemon/store/jobs.h"

enum {
    DECISION_MAX_TIES = 32,
    DECISION_MAX_FINALISTS = 32
};

/* A config with its time in a final. */
struct timed_config {
    uint32_t *config; /* NULL for none */
    bool is_timed;    /* false if it failed */
    double time_ms, spread_ms;
};

/* A group of configs that agree with one another, and not with the reference. */
struct majority {
    uint32_t *config; /* one of them; NULL if there is no such group */
    int64_t votes, against;
};

/* What a final has decided. Owns its configs. */
struct decision {
    struct timed_config winner, ties[DECISION_MAX_TIES];
    size_t tie_count;
    struct timed_config finalists[DECISION_MAX_FINALISTS]; /* all that passed and could have won */
    size_t finalist_count;
    struct timed_config default_config;
    enum outcome default_outcome;
    bool default_ties;             /* with the winner, or is it */
    struct timed_config reference; /* has no config, and is timed only if it is a launcher */
    bool is_suspect;
    const char *varies; /* an output of the winner that differs from launch to launch, or NULL */
    const struct majority *majority; /* that has outvoted the reference, or NULL */
    const char *stopped_by;          /* what ended the search */
    uint64_t spent_patience;         /* 0 unless the patience ran out */
    bool covers_space;               /* no larger budget would try more */
};

void decision_clear(struct decision *decision);
cJSON *timed_config_to_json(const struct job *job, const struct timed_config *timed);

/* False if no search has begun. */
bool summary_seed(const struct job_row *row, uint64_t *seed);
void summary_set_search(struct job_row *row, enum strategy strategy, uint64_t seed);

bool summary_has_reference(const struct job_row *row);
/* These two return a new config, or NULL if there is none or it is not one of `job`'s. */
uint32_t *summary_reference(const struct job_row *row, const struct job *job);
uint32_t *summary_winner(const struct job_row *row, const struct job *job);
/* `config` is NULL unless the reference is a config. */
void summary_set_reference(struct job_row *row, const struct job *job, enum reference_kind kind,
                           const uint32_t *config);

/* The winner, if any, and then the others that passed its final. The caller frees the configs. */
size_t summary_finalists(const struct job_row *row, const struct job *job,
                         struct timed_config out[DECISION_MAX_FINALISTS + 1]);
/* Notes that a workload's search has given this job all that `job`'s budget pays for, or more. */
void summary_set_searched(struct job_row *row, const struct job *job, const char *stopped_by);
bool summary_is_searched(const struct job_row *row, const struct job *job);
/* Whether that member is for the daemon alone, and no part of an answer. */
bool summary_is_private(const char *member);

/* Repeats, and any past the first 32, are dropped. */
void summary_warn(struct job_row *row, const char *warning);
/* For a job whose results have been removed. */
void summary_start_afresh(struct job_row *row);
/* For a search that goes on: the old winner stays, but is no longer the last word. */
void summary_reopen(struct job_row *row);
void summary_decide(struct job_row *row, const struct job *job, const struct decision *decision);
/* The error of a job that was decided without a winner. `summary` may also be an answer. */
void summary_no_config(struct err *err, const cJSON *summary, int64_t tried);
/* Counts the job's outcomes into the row and saves it. */
void summary_save_with_counts(struct db *db, struct job_row *row);

#endif
