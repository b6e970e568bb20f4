/* A candidate of `results`, in the terms of other tuners. */
#ifndef ISOTUNE_REPORT_CANDIDATE_H
#define ISOTUNE_REPORT_CANDIDATE_H

#include "common/base/json.h"

struct outcome_words {
    const char *invalidity; /* T4's */
    const char *error;      /* Kernel Tuner's; NULL for a config that worked */
};

struct outcome_words candidate_outcome_words(const cJSON *candidate);
/* The final's time where it has one, else the search's. */
double candidate_time_ms(const cJSON *candidate);
/* A new array, empty for a failure. */
cJSON *candidate_samples(const cJSON *candidate);
/* Sets "timestamp" to when it left the device, in UTC, or else to the job's last change. */
void candidate_set_timestamp(cJSON *target, const cJSON *candidate, const cJSON *results);

#endif
