/*
 * The job that a file, a name or an id stands for, for commands that deal with running jobs. It is
 * found as for `results`, except that of the jobs of one name a running one comes first.
 */
#ifndef ISOTUNE_TARGET_H
#define ISOTUNE_TARGET_H

#include "client/request.h"

enum {
    TARGET_GRACE_S = 5 /* for another client to send a request that is expected of it */
};

struct target {
    struct loaded_job *loaded; /* NULL if a name or an id was given */
    cJSON *known;              /* its answer so far */
    const char *id;            /* for `watch` and `cancel`; of a workload, that of one problem */
};

/*
 * For the first operand. ERR_INPUT if several running jobs have that name, and ERR_MISS if none is
 * stored; both list the running jobs that may be meant. Clear `target` even after a failure.
 */
bool target_find(struct session *session, const struct options *point, struct target *target,
                 struct err *err);
void target_clear(struct target *target);
/* Calls a method whose only parameter is a job's id. */
cJSON *target_ask(struct session *session, const char *method, const char *id, struct err *err);
/* The id by which the daemon knows a workload, given its answer so far. Borrowed from that. */
const char *target_id_of_workload(struct session *session, const cJSON *answer);

/*
 * Waits until no tuning holds the job `id`, and never makes one go on. `*answer` is that of the
 * last to end, or NULL if none ran.
 */
bool target_await(struct session *session, const char *id, cJSON **answer, struct err *err);
/* Waits likewise, and gives what `tune` gave or, if that was earlier, what is stored. */
cJSON *target_answer(struct session *session, const struct options *point, struct target *target,
                     struct err *err);

#endif
