/* What a job's sources do with its parameters, by the rules that a compile follows. */
#ifndef ISOTUNE_LOCAL_PARAMETERS_H
#define ISOTUNE_LOCAL_PARAMETERS_H

#include "client/load/load.h"
#include "common/source/usage.h"

struct parameter_survey {
    enum usage usages[JOB_MAX_PARAMETERS + 1];
    /* A source has that name for something of its own, which a macro would break. */
    bool is_taken[JOB_MAX_PARAMETERS];
};

bool parameters_survey(const struct plan *plan, const struct snapshot *snapshot,
                       struct parameter_survey *out, struct err *err);

#endif
