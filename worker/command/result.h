/* What the end of a candidate program means. */
#ifndef ISOTUNE_COMMAND_RESULT_H
#define ISOTUNE_COMMAND_RESULT_H

#include "common/job/outcome.h"
#include "worker/child.h"

struct command_result {
    enum outcome outcome;
    double time_ms; /* when ok */
    char *detail;   /* otherwise; the caller frees it */
    bool general;   /* it says nothing of the config */
};

struct command_result command_result_of(const char *program, const struct child *child,
                                        const char *folder);

#endif
