/* What the end of a candidate program means. */
#ifndef ISOTUNE_COMMAND_VERDICT_H
#define ISOTUNE_COMMAND_VERDICT_H

#include "common/job/outcome.h"
#include "worker/child.h"

struct verdict {
    enum outcome outcome;
    double time_ms; /* when ok */
    char *detail;   /* otherwise; the caller frees it */
    bool general;   /* it says nothing of the config */
};

struct verdict command_verdict(const char *program, const struct child *child, const char *folder);

#endif
