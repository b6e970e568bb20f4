/* The job and the config that a command line asks to be reproduced. */
#ifndef ISOTUNE_SUBJECT_H
#define ISOTUNE_SUBJECT_H

#include "client/request.h"

struct subject {
    struct results results; /* always `loaded`; the rest only if the job is stored */
    struct job *own_job;    /* for the stored device, else this machine's, else the nominal one */
    const struct job *job;  /* that one, at the problem where the config failed */
    uint32_t *config;
    cJSON *config_json;
    const cJSON *record; /* the config's stored result, or NULL */
    uint32_t *reference; /* where the reference is a config, and is known */
};

/*
 * Without --config it takes a stored failure. A command or python job is refused, with what to run
 * instead. Clear the subject even after a failure.
 */
bool subject_find(const struct options *options, struct subject *subject, struct err *err);
void subject_clear(struct subject *subject);
/* The first visible GPU, of the model that `wanted` is part of if there is one. False if none. */
bool subject_find_gpu(const char *wanted, struct device *out);

#endif
