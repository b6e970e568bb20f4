#include "daemon/tune/verdict.h"

/* The order matters: our own SIGKILL is not a crash. */
struct verdict verdict_of(const struct process_end *end, bool reached, enum run_phase phase)
{
    if (!reached || end->error.code == ERR_MACHINE)
        return (struct verdict){BLAME_MACHINE, OUTCOME_CRASH};
    if (end->deadline_hit && phase == RUN_COMPILE)
        return (struct verdict){BLAME_CONFIG, OUTCOME_COMPILE_TIMEOUT};
    if (end->deadline_hit)
        return (struct verdict){phase == RUN_LAUNCH ? BLAME_CONFIG : BLAME_UNCLEAR,
                                OUTCOME_TIMEOUT};
    bool from_outside = !end->killed && (end->signal == SIGKILL || end->signal == SIGTERM ||
                                         end->signal == SIGINT || end->signal == SIGHUP);
    return (struct verdict){from_outside ? BLAME_UNCLEAR : BLAME_CONFIG, OUTCOME_CRASH};
}
