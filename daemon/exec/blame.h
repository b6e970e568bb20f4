/* Who is to blame when a worker dies without a result. No I/O. */
#ifndef ISOTUNE_DAEMON_EXEC_BLAME_H
#define ISOTUNE_DAEMON_EXEC_BLAME_H

#include "daemon/exec/executor.h"
#include "daemon/process/process.h"

enum run_phase {
    RUN_WORK,
    RUN_COMPILE,
    RUN_LAUNCH
};

struct death {
    enum blame blame;
    enum outcome outcome; /* unless the machine is to blame */
};

/* `reached` is whether the config's own code had begun. */
struct death blame_death(const struct process_end *end, bool reached, enum run_phase phase);

#endif
