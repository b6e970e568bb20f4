/* The `prepare` request: the inputs and the reference's outputs, made once for a job. */
#include <stdlib.h>

#include "common/base/mem.h"
#include "worker/run/buffers.h"
#include "worker/run/check.h"
#include "worker/run/timing.h"
#include "worker/run/trial.h"

static bool fill_written_buffers(struct run_state *run)
{
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct buffer *buffer = &run->buffers[i];
        int64_t pristine = run->store.kept[i].pristine;
        if (!buffer->argument || buffer->argument->role == ROLE_IN)
            continue;
        if (!run_phase(run, PHASE_WORK) || !buffer_fill(run, buffer, &buffer->argument->fill) ||
            (pristine >= 0 && !store_save(run, buffer, pristine)))
            return false;
    }
    return true;
}

/* `surveys` gets one finding for each argument. */
static bool survey_outputs(struct run_state *run, struct finding *surveys)
{
    for (size_t i = 0; i < run->job->argument_count; i++) {
        if (run->store.kept[i].expected < 0)
            continue;
        struct task task = buffer_task(&run->buffers[i], TASK_SURVEY);
        task.finding = (int)i;
        if (!run_phase(run, PHASE_WORK) || !run_submit(run, &task))
            return false;
    }
    return run_collect(run, surveys, run->job->argument_count);
}

static bool make_outputs(struct run_state *run, const struct request *request)
{
    double rough_ms;
    if (request->plan)
        return trial_bind(run, request) && timing_first_launch(run, &rough_ms) && check_guards(run);
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct fill *expected = &run->job->arguments[i].expected;
        if (run->store.kept[i].expected < 0)
            continue;
        if (expected->kind == FILL_NONE)
            return err_set(&run->failure.err, ERR_MACHINE, "the request lacks the reference");
        if (!buffer_fill(run, &run->buffers[i], expected))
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

static bool keep_outputs(struct run_state *run, const struct finding *before,
                         const struct finding *after, cJSON *warnings)
{
    for (size_t i = 0; i < run->job->argument_count; i++) {
        struct kept *kept = &run->store.kept[i];
        if (kept->expected < 0)
            continue;
        if (!store_save(run, &run->buffers[i], kept->expected))
            return false;
        kept->magnitude = task_magnitude(&after[i]);
        kept->passed = after[i].checksum;
        char *warning = weakness(&run->buffers[i], &before[i], &after[i]);
        if (warning)
            cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
        free(warning);
    }
    return true;
}

static void forget_job(struct run_state *run)
{
    trial_unload(run);
    buffers_release(run);
    store_release(run);
}

bool trial_prepare(struct run_state *run, const struct request *request, cJSON *result,
                   struct fd_list *result_fds)
{
    struct finding before[JOB_MAX_ARGUMENTS], after[JOB_MAX_ARGUMENTS];
    cJSON *warnings = json_set(result, "warnings", cJSON_CreateArray());
    forget_job(run);
    if (!buffers_measure(run, request->plan) || !store_create(run) ||
        !buffers_create_inputs(run, result_fds) || !buffers_place(run, result_fds) ||
        !fill_written_buffers(run) || !survey_outputs(run, before) || !make_outputs(run, request) ||
        !survey_outputs(run, after) || !keep_outputs(run, before, after, warnings) ||
        !json_set(result, "shared", store_share(run, result_fds)))
        return false;
    forget_job(run);
    return true;
}
