/* What `best` answers for one job: from the lock file or the daemon, or else as the options allow.
 */
#ifndef ISOTUNE_LOOKUP_H
#define ISOTUNE_LOOKUP_H

#include "client/link/session.h"
#include "client/lock/lock.h"

struct lookup {
    struct session *session;
    struct lock *lock; /* or NULL, to ask the daemon */
    struct lock_query query;
};

/*
 * `*loaded` is the job of `point` without its --arch. After a hit it is the job that hit; it may be
 * NULL after an error.
 */
cJSON *lookup_best(struct lookup *lookup, const struct options *point, struct loaded_job **loaded,
                   struct err *err);

#endif
