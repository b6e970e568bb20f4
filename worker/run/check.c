#include "worker/run/check.h"

#include <stdio.h>

#include "worker/run/buffers.h"
#include "worker/run/checker.h"
#include "worker/run/compare.h"

/* Each argument has these findings, so that one copy from the device brings all of them. */
enum {
    SLACK_BEFORE,
    SLACK_AFTER,
    INPUT_COPY,
    OUTPUT,
    CHECKSUM,
    FINDINGS_EACH
};
_Static_assert(FINDINGS_EACH *JOB_MAX_ARGUMENTS <= TASK_FINDINGS, "too few findings");

static struct task guard_task(const struct run_state *run, size_t index, int part)
{
    const struct buffer *buffer = &run->buffers[index];
    struct task task = {.kind = TASK_MATCH,
                        .finding = (int)index * FINDINGS_EACH + part,
                        .format = {.bytes = 1},
                        .pattern = canary_for(index)};
    if (!buffer_is_writable(run, index))
        return task;
    if (part == SLACK_BEFORE) {
        task.target = buffer->region.address;
        task.bytes = buffer->address - task.target;
    } else if (part == SLACK_AFTER) {
        task.target = buffer->address + buffer->bytes;
        task.bytes = buffer->region.address + buffer->region.bytes - task.target;
    } else if (buffer->argument->role == ROLE_IN) {
        task.kind = TASK_COMPARE;
        task.target = buffer->address;
        task.source = run->originals[index].address;
        task.bytes = buffer->bytes;
    }
    return task;
}

static bool judge_guards(struct run_state *run, const struct finding *findings)
{
    for (size_t i = 0; i < run->job->argument_count; i++)
        for (int part = 0; part < OUTPUT; part++) {
            const struct finding *found = &findings[i * FINDINGS_EACH + part];
            if (!found->count)
                continue;
            char detail[512];
            word address = guard_task(run, i, part).target + ~found->first_inverted;
            overrun_describe(detail, sizeof detail,
                             buffer_overrun(&run->buffers[i], address, true));
            return failure_set(&run->failure, OUTCOME_OUT_OF_BOUNDS, "%s", detail);
        }
    return true;
}

/* `deterministic` asks for the same bits even where any order will do. */
static bool judge_variation(struct run_state *run, size_t index, word checksum)
{
    word *first = &run->checksums[index];
    *first = *first ? *first : checksum;
    if (checksum == *first)
        return true;
    run->varying = run->job->arguments[index].name;
    return !run->job->is_deterministic ||
           failure_set(&run->failure, OUTCOME_WRONG_RESULT,
                       "%s differs from launch to launch; it would pass without \"deterministic\"",
                       run->varying);
}

static bool is_compared(const struct run_state *run, size_t index)
{
    return run->store.kept[index].expected >= 0 && !run->job->checker.function;
}

static bool is_watched(const struct run_state *run, size_t index)
{
    return run->watches_variation && argument_is_output(&run->job->arguments[index]);
}

static bool submit_output_tasks(struct run_state *run, size_t index)
{
    int first = (int)index * FINDINGS_EACH;
    return (!is_compared(run, index) || compare_begin(run, index, first + OUTPUT)) &&
           (!is_watched(run, index) ||
            buffer_submit(run, &run->buffers[index], TASK_CHECKSUM, first + CHECKSUM));
}

static bool judge_outputs(struct run_state *run, struct finding *findings)
{
    size_t count = run->job->argument_count;
    for (size_t i = 0; i < count; i++) {
        struct finding *found = &findings[i * FINDINGS_EACH + OUTPUT];
        if (is_compared(run, i) && !(compare_finish(run, i, found) && compare_judge(run, i, found)))
            return false;
    }
    if (run->job->checker.function && !checker_judge(run))
        return false;
    for (size_t i = 0; i < count; i++)
        if (is_watched(run, i) &&
            !judge_variation(run, i, findings[i * FINDINGS_EACH + CHECKSUM].checksum))
            return false;
    return true;
}

static bool check(struct run_state *run, bool outputs)
{
    struct finding findings[TASK_FINDINGS];
    size_t count = run->job->argument_count;
    for (size_t i = 0; i < count; i++) {
        if (!run_phase(run, PHASE_WORK))
            return false;
        for (int part = 0; part < OUTPUT; part++) {
            struct task task = guard_task(run, i, part);
            if (!run_submit(run, &task))
                return false;
        }
        if (outputs && !submit_output_tasks(run, i))
            return false;
    }
    return run_collect(run, findings, count * FINDINGS_EACH) && judge_guards(run, findings) &&
           (!outputs || judge_outputs(run, findings));
}

bool check_guards(struct run_state *run)
{
    return check(run, false);
}

bool check_all(struct run_state *run)
{
    return check(run, true);
}
