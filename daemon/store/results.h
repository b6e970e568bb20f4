/* One job's stored results, as structs. Failures come through db_check. */
#ifndef ISOTUNE_DAEMON_STORE_RESULTS_H
#define ISOTUNE_DAEMON_STORE_RESULTS_H

#include "daemon/config_list.h"
#include "daemon/result.h"
#include "daemon/settings.h"
#include "daemon/store/db.h"

/* Which results: those of the stored job `id`, with their configs read as configs of `job`. */
struct results {
    struct db *db;
    int64_t id;
    const struct job *job;
};

/* A config with its result. Reading gives the outcome, detail, time and limit of the result. */
struct record {
    uint32_t *config; /* in a list, NULL if the stored one is not a config of the job */
    struct result result;
    struct fingerprint fingerprint;
    bool is_excluded; /* it breaks a constraint, and cannot win */
    bool failed_late; /* after it had passed in the search */
    /* Only written. */
    const uint32_t *same_as; /* the duplicate that ran in its place, or NULL */
    double compile_s;        /* 0 if no compiler ran */
    double at_s;             /* the job's seconds when it was filed */
};

struct record_list {
    struct record *items;
    size_t count;
};

void record_clear(struct record *record);
void record_list_clear(struct record_list *list);

/* Adds the record, or replaces the one for its config. */
void results_put(const struct results *results, const struct record *record);
bool results_has(const struct results *results, const uint32_t *config);
/* These fill `record` only if they return true. */
bool results_get(const struct results *results, const uint32_t *config, struct record *record);
/* The config with this fingerprint that really ran. */
bool results_original(const struct results *results, const struct fingerprint *fingerprint,
                      struct record *record);
/* The fastest that work and may win, without duplicates. */
struct record_list results_fastest(const struct results *results, int count);
/* The oldest with that outcome, without duplicates. */
struct record_list results_with(const struct results *results, enum outcome outcome, int count);
int64_t results_count(const struct results *results, enum outcome outcome);
/* Calls back with each config, oldest first, and its time, which is INFINITY for a failure. */
void results_each(const struct results *results,
                  void (*visit)(void *context, const uint32_t *config, double time_ms,
                                bool is_duplicate),
                  void *context);

/* A family is a stored config with its duplicates. They share their code, and so their fate. */
struct record_list results_family(const struct results *results, const uint32_t *config);
void results_time_family(const struct results *results, const uint32_t *config, double final_ms);
/* Replaces the time from the search. */
void results_retime_family(const struct results *results, const uint32_t *config,
                           const struct result *result);
/* For a failure that showed only after the search, on the inputs that `place` names, if any. */
void results_fail_family(const struct results *results, const uint32_t *config,
                         const struct result *failure, const char *place);
/* For a failure at another problem, where its duplicates may have other code: it leaves the family.
 */
void results_fail_alone(const struct results *results, const uint32_t *config,
                        const struct result *failure, const char *place);
void results_remove_family(const struct results *results, const uint32_t *config);
/*
 * Code that fails only now and then may have passed in one store and failed in another, and an
 * import brings the two together. This files such families as failed.
 */
void results_settle_contradictions(const struct results *results);

/* Removes the results that deserve another try (candidates_to_retry) and lists their configs. */
void results_take_retries(const struct results *results, const struct settings *settings,
                          struct config_list *configs);
void results_remove_outcome(const struct results *results, enum outcome outcome);
void results_remove_all(const struct results *results);

#endif
