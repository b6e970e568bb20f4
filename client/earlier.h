/* Winners from under another driver or compiler: their job has another key, but the same hash. */
#ifndef ISOTUNE_EARLIER_H
#define ISOTUNE_EARLIER_H

#include "client/link/session.h"
#include "common/base/numbering.h"

/* The winners of the hash that was last asked for. Zero-initialise it. */
struct earlier {
    struct digest hash;
    cJSON *list;
    cJSON *devices;        /* references to one winner for each distinct device */
    struct numbering keys; /* of a device and a problem */
    const cJSON **newest;  /* for each key, newest first */
};

/*
 * A copy of the newest for the job's problem, on a model that has `device` in its name unless that
 * is NULL. `device` is the same in every call. If there is none, `err` stays as it is.
 */
cJSON *earlier_find(struct earlier *earlier, struct session *session,
                    const struct loaded_job *loaded, const char *device, struct err *err);
void earlier_clear(struct earlier *earlier);

#endif
