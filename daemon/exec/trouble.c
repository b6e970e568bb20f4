#include "daemon/exec/trouble.h"

#include "common/base/log.h"

enum {
    MAX_STRIKES = 5
};
static const double FIRST_BACKOFF_S = 0.2;

void trouble_end_job(struct trouble *trouble, enum err_code code, const char *what)
{
    if (trouble->error.code)
        return;
    err_set(&trouble->error, code, "%s", what);
    executor_wake(trouble->executor);
}

void trouble_give_up(struct trouble *trouble, enum stage stage, const char *what)
{
    if (trouble->error.code)
        return;
    trouble_end_job(trouble, ERR_MACHINE, what);
    trouble->may_pass = true;
    trouble->error_stage = stage;
}

bool trouble_is_backing_off(const struct trouble *trouble, enum stage stage)
{
    return executor_now_s(trouble->executor) < trouble->backoff[stage].until_s;
}

void trouble_note(struct trouble *trouble, enum stage stage, const char *what)
{
    struct backoff *backoff = &trouble->backoff[stage];
    /* Workers that started together fail together, and count as one strike. */
    if (trouble->error.code || trouble_is_backing_off(trouble, stage))
        return;
    log_warning("%s: %s", trouble->job_name, what);
    backoff->until_s =
        executor_now_s(trouble->executor) + FIRST_BACKOFF_S * (1 << backoff->strikes);
    if (++backoff->strikes >= MAX_STRIKES)
        trouble_give_up(trouble, stage, what);
}

bool trouble_judge(struct trouble *trouble, enum stage stage, const struct attempt *attempt)
{
    if (attempt->blame == BLAME_JOB)
        trouble_end_job(trouble, attempt->error.code, attempt->error.msg);
    else if (attempt->blame == BLAME_MACHINE)
        trouble_note(trouble, stage, attempt->error.msg);
    else
        trouble->backoff[stage].strikes = 0;
    return attempt->blame != BLAME_JOB && attempt->blame != BLAME_MACHINE;
}
