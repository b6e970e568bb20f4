#include "daemon/tune/study.h"

#include <stdarg.h>
#include <stdio.h>

void study_fail(struct study *study, enum err_code code, const char *format, ...)
{
    if (study_has_failed(study))
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(study->error.msg, sizeof study->error.msg, format, args);
    va_end(args);
    study->error.code = code;
}

void study_fail_blameless(struct study *study, const char *why)
{
    study_fail(study, ERR_MACHINE, "%s. No config is blamed, and tuning again goes on from here",
               why);
}

bool study_has_failed(const struct study *study)
{
    return study->error.code != ERR_NONE;
}

bool study_check_store(struct study *study)
{
    struct err err;
    if (db_check(study->results.db, &err))
        return true;
    study_fail(study, err.code, "cannot use the store: %s", err.msg);
    return false;
}

void study_warn(struct study *study, const char *format, ...)
{
    char warning[sizeof study->error.msg];
    va_list args;
    va_start(args, format);
    vsnprintf(warning, sizeof warning, format, args);
    va_end(args);
    summary_warn(&study->row, warning);
}

struct task *study_add_task(struct study *study, const uint32_t *config)
{
    return study_has_failed(study)
               ? NULL
               : pipeline_add(study->pipeline, &study->problem, config, &study->error);
}

struct task *study_add_task_for(struct study *study, const uint32_t *config, enum purpose purpose,
                                int device)
{
    struct task *task = study_add_task(study, config);
    if (task)
        pipeline_assign(study->pipeline, task, purpose, device);
    if (task && purpose != PURPOSE_FINAL)
        pipeline_queue(study->pipeline, task);
    return task;
}

bool study_has_inputs(const struct study *study, size_t device)
{
    return pool_has_inputs(&study->pipeline->pools[device], &study->problem);
}

const struct device *study_device(const struct study *study, size_t device)
{
    return study->pipeline->pools[device].device;
}
