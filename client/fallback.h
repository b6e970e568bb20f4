/* The answer of `best --fallback default`. */
#ifndef ISOTUNE_FALLBACK_H
#define ISOTUNE_FALLBACK_H

#include "client/load/load.h"
#include "client/options.h"

/*
 * The job's default, for the miss that `err` holds. Its launch and its cubin depend on the device,
 * which is the one model among `devices` that the job and the options leave, or else the nominal
 * one.
 */
cJSON *fallback_answer(const struct options *options, const struct loaded_job *loaded,
                       const cJSON *devices, struct err *err);

#endif
