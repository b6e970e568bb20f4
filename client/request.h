/* From the command line to the parameters that name a job in a request. */
#ifndef ISOTUNE_REQUEST_H
#define ISOTUNE_REQUEST_H

#include "client/link/session.h"

/* Loads the first operand with the overrides of `options`, and prints its warnings if asked. */
enum {
    REQUEST_SNAPSHOT = 1,
    REQUEST_WARN = 2
};
struct loaded_job *request_load(const struct options *options, unsigned flags, struct err *err);
/* `loaded` again, with the problem `at` as its `validate`, and so with that one's data files. */
struct loaded_job *request_load_at(const struct options *options, const struct loaded_job *loaded,
                                   const cJSON *at, struct err *err);
/*
 * Calls `look_up` for `*loaded`, and after a miss for what the options leave open: the job may have
 * been tuned with --isolation reuse, or with a --header that lies where no scan finds it. After a
 * hit, `*loaded` is the job that hit.
 */
typedef cJSON *request_look_up(void *context, const struct options *options,
                               const struct loaded_job *loaded, struct err *err);
cJSON *request_find(const struct options *options, request_look_up *look_up, void *context,
                    struct loaded_job **loaded, struct err *err);
/* The daemon's `best`. The context is a session. */
request_look_up request_ask_best;
/* ERR_INPUT if the file that `option` names is the job file or one that the job needs. */
bool request_check_output(const struct options *options, enum option option,
                          const struct loaded_job *loaded, struct err *err);
/* False where the first operand is no file and could be a stored job's name or id. */
bool request_names_file(const struct options *options);

/* The job, its files by hash, and this process's devices and environment. The caller owns it. */
cJSON *request_params(const struct options *options, const struct loaded_job *loaded);
/* Adds any --set as an object under `key`. A value is JSON, or else a string. */
bool request_add_sets(const struct options *options, cJSON *params, const char *key,
                      struct err *err);
/* `best` or `results` for the first operand as a name, else as an id. `paged` may be NULL. */
cJSON *request_by_name(struct session *session, const struct options *options, const char *method,
                       const char *paged, struct err *err);
/* The job as the device of `answer` sees it. */
struct job *request_job_for(const cJSON *spec, const cJSON *answer, struct err *err);

/* Every candidate of a stored or running job. */
struct results {
    cJSON *json;               /* the result of `results`, with all pages of `candidates` */
    struct job *job;           /* its `spec`, parsed for its device */
    struct loaded_job *loaded; /* with a snapshot; NULL if a name or an id was given */
};

/*
 * Loads the first operand and fetches its results. Clear `results` even after a failure. A workload
 * is ERR_INPUT, and leaves `loaded` for a caller that can go through its problems.
 */
bool results_fetch(const struct options *options, struct results *results, struct err *err);
/* The same for the job that `results->loaded` already holds, such as a problem of a workload. */
bool results_of_loaded(struct session *session, const struct options *options,
                       struct results *results, struct err *err);
void results_clear(struct results *results);

#endif
