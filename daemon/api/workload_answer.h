/* The answer for a job with a workload, from what its problems have stored. */
#ifndef ISOTUNE_DAEMON_API_WORKLOAD_ANSWER_H
#define ISOTUNE_DAEMON_API_WORKLOAD_ANSWER_H

#include "daemon/order.h"
#include "daemon/store/db.h"

/*
 * Always returns the answer as far as it is known. `err` is then ERR_NONE; ERR_NO_CONFIG if no set
 * of configs covers the workload; or ERR_MISS if it needs more tuning. With `has_just_run` it takes
 * the store to hold all that tuning can find.
 */
cJSON *workload_answer(struct db *db, const struct order *order, bool has_just_run,
                       struct err *err);

#endif
