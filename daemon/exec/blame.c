#include "daemon/exec/blame.h"

/* The order matters: our own SIGKILL is not a crash. */
struct death blame_death(const struct process_end *end, bool reached, enum run_phase phase)
{
    if (!reached || end->error.code == ERR_MACHINE)
        return (struct death){BLAME_MACHINE, OUTCOME_CRASH};
    if (end->deadline_hit && phase == RUN_COMPILE)
        return (struct death){BLAME_CONFIG, OUTCOME_COMPILE_TIMEOUT};
    if (end->deadline_hit)
        return (struct death){phase == RUN_LAUNCH ? BLAME_CONFIG : BLAME_UNCLEAR, OUTCOME_TIMEOUT};
    return (struct death){process_end_is_from_outside(end) ? BLAME_UNCLEAR : BLAME_CONFIG,
                          OUTCOME_CRASH};
}
