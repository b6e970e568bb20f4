/* How much searching a request pays for. */
#ifndef ISOTUNE_DAEMON_TUNE_BUDGET_H
#define ISOTUNE_DAEMON_TUNE_BUDGET_H

#include "common/job/job.h"

struct budget {
    uint64_t candidates;
    double seconds;    /* INFINITY for no limit */
    uint64_t patience; /* results in a row without a gain; UINT64_MAX for no limit */
};

struct budget budget_of(const struct job *job);
bool budget_covers(struct budget has, struct budget wants);
struct budget budget_max(struct budget a, struct budget b);
struct budget budget_min(struct budget a, struct budget b);

#endif
