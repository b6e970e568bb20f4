/* The `prepare` request: the inputs and the reference's outputs, made once for a job. */
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/fill.h"
#include "worker/run/buffers.h"
#include "worker/run/check.h"
#include "worker/run/checker.h"
#include "worker/run/poison.h"
#include "worker/run/timing.h"
#include "worker/run/trial.h"

enum {
    LARGE_OUTPUT = 64,
    FEW_WRITTEN_OF = 8 /* fewer than one in so many */
};

/* What the reference made of its outputs, indexed like the job's arguments. */
struct examination {
    struct finding before[JOB_MAX_ARGUMENTS], after[JOB_MAX_ARGUMENTS]; /* their checksums */
    struct finding surveys[JOB_MAX_ARGUMENTS];
    struct finding written[JOB_MAX_ARGUMENTS]; /* the elements that are not the poison or fill */
};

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

/* `findings` gets one for each argument. */
static bool examine(struct run_state *run, enum task_kind kind, struct finding *findings)
{
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct argument *argument = &run->job->arguments[i];
        if (run->store.kept[i].expected < 0)
            continue;
        struct task task = buffer_task(&run->buffers[i], kind);
        task.finding = (int)i;
        bool has_pattern = kind == TASK_MATCH && argument->fill.kind == FILL_CONSTANT;
        if ((has_pattern && !fill_pattern(argument, &task.pattern, &run->failure.err)) ||
            !run_phase(run, PHASE_WORK) || !run_submit(run, &task))
            return false;
    }
    return run_collect(run, findings, run->job->argument_count);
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
static char *weakness(const struct buffer *buffer, const struct examination *found, size_t index)
{
    const struct finding *after = &found->surveys[index];
    word written = found->written[index].count;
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
    if (found->after[index].checksum == found->before[index].checksum)
        return xasprintf("the reference leaves %s untouched, so checking it proves little%s",
                         argument->name, advice);
    if (after->nans > 0)
        return xasprintf("the reference's %s holds NaN in %llu of %zu elements%s", argument->name,
                         after->nans, count, advice);
    if (count >= LARGE_OUTPUT && written * FEW_WRITTEN_OF < count)
        return xasprintf("the reference changes only %llu of the %zu elements of %s, so checking "
                         "it proves little; are the sizes in the job right?",
                         written, count, argument->name);
    return NULL;
}

static bool keep_outputs(struct run_state *run, struct examination *found, cJSON *warnings)
{
    if (!examine(run, TASK_CHECKSUM, found->after) || !examine(run, TASK_SURVEY, found->surveys) ||
        !examine(run, TASK_MATCH, found->written))
        return false;
    for (size_t i = 0; i < run->job->argument_count; i++) {
        struct kept *kept = &run->store.kept[i];
        if (kept->expected < 0)
            continue;
        if (!store_save(run, &run->buffers[i], kept->expected))
            return false;
        kept->magnitude = task_magnitude(&found->surveys[i]);
        kept->passed = found->after[i].checksum;
        char *warning = weakness(&run->buffers[i], found, i);
        if (warning)
            cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
        free(warning);
    }
    return true;
}

static bool test_reference(struct run_state *run, const struct request *request,
                           const struct fd_list *input_fds, cJSON *result)
{
    bool has_gaps = false;
    /* A diagnosis has run it with room to spare, which proves nothing. */
    if (!request->plan || run->diagnose)
        return true;
    if (!poison_test_reference(run, request, input_fds, &has_gaps))
        return false;
    json_set_flag(result, "gaps", has_gaps);
    return true;
}

void trial_forget_problem(struct run_state *run)
{
    trial_unload(run);
    buffers_release(run);
    store_release(run);
}

bool trial_prepare(struct run_state *run, const struct request *request, cJSON *result,
                   struct fd_list *result_fds)
{
    struct examination found;
    cJSON *warnings = json_set(result, "warnings", cJSON_CreateArray());
    trial_forget_problem(run);
    if (!buffers_measure(run, request->plan) || !store_create(run) ||
        !buffers_create_inputs(run, result_fds) || !buffers_place(run, result_fds) ||
        !fill_written_buffers(run) || !examine(run, TASK_CHECKSUM, found.before) ||
        !make_outputs(run, request) || !keep_outputs(run, &found, warnings) ||
        (request->plan && run->checker && !checker_judge(run)) ||
        !test_reference(run, request, result_fds, result) ||
        !json_set(result, "shared", store_share(run, result_fds)))
        return false;
    trial_forget_problem(run);
    return true;
}
