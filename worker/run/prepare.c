/* The `prepare` request: the inputs and the reference's outputs, made once for a job. */
#include <stdlib.h>

#include "common/base/mem.h"
#include "worker/run/buffers.h"
#include "worker/run/check.h"
#include "worker/run/timing.h"
#include "worker/run/trial.h"

static bool fill_written_buffers(struct rig *rig)
{
    for (size_t i = 0; i < rig->job->argument_count; i++) {
        const struct buffer *buffer = &rig->buffers[i];
        int64_t pristine = rig->store.kept[i].pristine;
        if (!buffer->argument || buffer->argument->role == ROLE_IN)
            continue;
        if (!rig_phase(rig, PHASE_WORK) || !buffer_fill(rig, buffer, &buffer->argument->fill) ||
            (pristine >= 0 && !store_save(rig, buffer, pristine)))
            return false;
    }
    return true;
}

/* `surveys` gets one finding for each argument. */
static bool survey_outputs(struct rig *rig, struct finding *surveys)
{
    for (size_t i = 0; i < rig->job->argument_count; i++) {
        if (rig->store.kept[i].expected < 0)
            continue;
        struct task task = buffer_task(&rig->buffers[i], TASK_SURVEY);
        task.finding = (int)i;
        if (!rig_phase(rig, PHASE_WORK) || !rig_submit(rig, &task))
            return false;
    }
    return rig_collect(rig, surveys, rig->job->argument_count);
}

static bool make_outputs(struct rig *rig, const struct request *request)
{
    double rough_ms;
    if (request->plan)
        return trial_bind(rig, request) && timing_first_launch(rig, &rough_ms) && check_guards(rig);
    for (size_t i = 0; i < rig->job->argument_count; i++) {
        const struct fill *expected = &rig->job->arguments[i].expected;
        if (rig->store.kept[i].expected < 0)
            continue;
        if (expected->kind == FILL_NONE)
            return err_set(&rig->failure.err, ERR_MACHINE, "the request lacks the reference");
        if (!buffer_fill(rig, &rig->buffers[i], expected))
            return false;
    }
    return true;
}

/* What makes this output a weak test of other configs, or NULL. The caller frees it. */
static char *weakness(const struct buffer *buffer, const struct finding *before,
                      const struct finding *after)
{
    const struct argument *argument = buffer->argument;
    size_t count = buffer->bytes / dtype_size(argument->type);
    const char *advice = argument->fill.kind == FILL_NONE
                             ? "; if the kernel reads it, give it a fill or the role inout"
                             : "";
    if (count == 0)
        return NULL;
    if (after->zeros > 0 && after->zeros + after->poisoned == count)
        return xasprintf("the reference's %s is all zero, so checking it proves little",
                         argument->name);
    if (after->checksum == before->checksum)
        return xasprintf("the reference leaves %s untouched, so checking it proves little%s",
                         argument->name, advice);
    if (after->nans > 0)
        return xasprintf("the reference's %s holds NaN in %llu of %zu elements%s", argument->name,
                         after->nans, count, advice);
    return NULL;
}

static bool keep_outputs(struct rig *rig, const struct finding *before, const struct finding *after,
                         cJSON *warnings)
{
    for (size_t i = 0; i < rig->job->argument_count; i++) {
        struct kept *kept = &rig->store.kept[i];
        if (kept->expected < 0)
            continue;
        if (!store_save(rig, &rig->buffers[i], kept->expected))
            return false;
        kept->magnitude = task_magnitude(&after[i]);
        kept->passed = after[i].checksum;
        char *warning = weakness(&rig->buffers[i], &before[i], &after[i]);
        if (warning)
            cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
        free(warning);
    }
    return true;
}

static void forget_job(struct rig *rig)
{
    trial_unload(rig);
    buffers_release(rig);
    store_release(rig);
}

bool trial_prepare(struct rig *rig, const struct request *request, cJSON *result,
                   struct fd_list *result_fds)
{
    struct finding before[JOB_MAX_ARGUMENTS], after[JOB_MAX_ARGUMENTS];
    cJSON *warnings = json_set(result, "warnings", cJSON_CreateArray());
    forget_job(rig);
    if (!buffers_measure(rig, request->plan) || !store_create(rig) ||
        !buffers_create_inputs(rig, result_fds) || !buffers_place(rig, result_fds) ||
        !fill_written_buffers(rig) || !survey_outputs(rig, before) || !make_outputs(rig, request) ||
        !survey_outputs(rig, after) || !keep_outputs(rig, before, after, warnings) ||
        !json_set(result, "shared", store_share(rig, result_fds)))
        return false;
    forget_job(rig);
    return true;
}
