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
    return (struct verdict){process_end_is_from_outside(end) ? BLAME_UNCLEAR : BLAME_CONFIG,
                            OUTCOME_CRASH};
}
