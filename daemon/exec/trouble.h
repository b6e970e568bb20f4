/* Failures that are no config's: backing off from a troubled machine, and giving up on a job. */
#ifndef ISOTUNE_DAEMON_EXEC_TROUBLE_H
#define ISOTUNE_DAEMON_EXEC_TROUBLE_H

#include "daemon/exec/executor.h"

/* Compiles can work while runs do not, and the reverse, so each is counted by itself. */
enum stage {
    STAGE_COMPILE,
    STAGE_RUN,
    STAGE_COUNT
};

struct trouble {
    struct executor *executor;
    const char *job_name;
    struct backoff {
        int strikes;
        double until_s;
    } backoff[STAGE_COUNT];
    struct err error; /* once set, the job cannot go on. The first one stays */
    bool may_pass;    /* it is trouble in `error_stage`, and tuning again may get further */
    enum stage error_stage;
};

/* Notes any attempt's end. False if it was the job's or the machine's doing, and has no result. */
bool trouble_judge(struct trouble *trouble, enum stage stage, const struct attempt *attempt);
/* Backs off for longer each time, and gives up if the stage keeps failing. */
void trouble_note(struct trouble *trouble, enum stage stage, const char *what);
void trouble_give_up(struct trouble *trouble, enum stage stage, const char *what);
/* For a failure that would only come again. */
void trouble_end_job(struct trouble *trouble, enum err_code code, const char *what);
bool trouble_is_backing_off(const struct trouble *trouble, enum stage stage);

#endif
