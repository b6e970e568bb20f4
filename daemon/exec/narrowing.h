/*
 * When to launch a config on a few SMs first. An access fault costs about 5 ms for each SM that
 * meets it, and stalls the whole GPU meanwhile. A narrow launch finds it far sooner, but is slow,
 * so a job spends on such launches only what its faults have cost it or would have. No I/O.
 */
#ifndef ISOTUNE_DAEMON_EXEC_NARROWING_H
#define ISOTUNE_DAEMON_EXEC_NARROWING_H

#include "daemon/exec/executor.h"

struct narrowing {
    double credit_s;
    double fault_s; /* what the last slow fault on the whole GPU took */
};

/* How many SMs the next config gets first, or 0 for no such launch. `best_ms` may be INFINITY. */
int narrowing_sms(const struct narrowing *narrowing, const struct device *device, double best_ms);
void narrowing_note(struct narrowing *narrowing, const struct attempt *attempt);
/* Whether it failed in a way that fewer SMs could have caused, as by blocks that await others. */
bool narrowing_may_be_to_blame(const struct attempt *attempt);

#endif
