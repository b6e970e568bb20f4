/* Who is to blame when a run worker dies without a result. No I/O. */
#ifndef ISOTUNE_DAEMON_TUNE_VERDICT_H
#define ISOTUNE_DAEMON_TUNE_VERDICT_H

#include "common/job/outcome.h"
#include "daemon/process/process.h"

enum run_phase {
    RUN_WORK,
    RUN_COMPILE,
    RUN_LAUNCH
};

enum blame {
    BLAME_MACHINE,
    BLAME_UNCLEAR, /* the config's only if it happens again */
    BLAME_CONFIG,
};

struct verdict {
    enum blame blame;
    enum outcome outcome; /* unless it is the machine */
};

/* `reached` is whether the candidate's own code had begun. */
struct verdict verdict_of(const struct process_end *end, bool reached, enum run_phase phase);

#endif
