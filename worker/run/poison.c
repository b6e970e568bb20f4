#include "worker/run/poison.h"

#include "worker/run/buffers.h"
#include "worker/run/check.h"
#include "worker/run/compare.h"
#include "worker/run/timing.h"

/* Launches under the state's present poison. `findings` gets one for each argument. */
static bool launch_and_compare(struct run_state *run, const struct request *request,
                               const struct fd_list *input_fds, struct finding *findings)
{
    size_t count = run->job->argument_count;
    double rough_ms;
    if (!buffers_place(run, input_fds) || !buffers_reset(run) || !trial_rebind(run, request) ||
        !timing_first_launch(run, &rough_ms) || !run_phase(run, PHASE_WORK))
        return false;
    for (size_t i = 0; i < count; i++)
        if (run->store.kept[i].expected >= 0 && !compare_begin(run, i, (int)i))
            return false;
    if (!run_collect(run, findings, count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (run->store.kept[i].expected >= 0 && !compare_finish(run, i, &findings[i]))
            return false;
    return true;
}

static bool differs(const struct run_state *run, size_t index, const struct finding *findings)
{
    return run->store.kept[index].expected >= 0 && !compare_passes(run, index, &findings[index]);
}

static bool report(struct run_state *run, size_t index, const struct finding *found)
{
    const struct argument *output = &run->job->arguments[index];
    size_t size = dtype_size(output->type);
    struct buf cures = {0};
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct argument *argument = run->buffers[i].argument;
        if (argument && argument->fill.kind == FILL_NONE)
            buf_printf(&cures, "%s%.100s", cures.len ? " or " : "If it reads ", argument->name);
    }
    if (cures.len)
        buf_puts(&cures,
                 " before writing it, give that a \"fill\", such as 0, or the role inout. ");
    run->failure.mark = "poisoned";
    failure_set(&run->failure, OUTCOME_WRONG_RESULT,
                "%llu of %zu elements of %s, from %s[%zu] on, depend on memory that was never "
                "written. %sLook %sfor a read past the end of an input%s",
                found->count, run->buffers[index].bytes / size, output->name, output->name,
                (size_t)~found->first_inverted / size, buf_text(&cures), cures.len ? "also " : "",
                run->backend->is_host ? "" : ", or of unwritten shared memory");
    buf_clear(&cures);
    return false;
}

static bool any_differs(const struct run_state *run, const struct finding *findings)
{
    for (size_t i = 0; i < run->job->argument_count; i++)
        if (differs(run, i, findings))
            return true;
    return false;
}

/* `other` is left with the findings under the first poison that changes an output, if one does. */
static bool try_poisons(struct run_state *run, const struct request *request,
                        const struct fd_list *input_fds, struct finding *other, bool *has_gaps)
{
    bool ok = true;
    run->copies_inputs = true; /* so that their slack changes too */
    for (run->poison = POISON_ORDINARY; run->poison < POISON_COUNT; run->poison++) {
        ok = launch_and_compare(run, request, input_fds, other);
        for (size_t i = 0; ok && i < run->job->argument_count; i++)
            *has_gaps |= other[i].poisoned > 0;
        if (!ok || any_differs(run, other))
            break;
    }
    run->poison = POISON_USUAL;
    run->copies_inputs = false;
    return ok;
}

bool poison_test_reference(struct run_state *run, const struct request *request,
                           const struct fd_list *input_fds, bool *has_gaps)
{
    struct finding other[JOB_MAX_ARGUMENTS], same[JOB_MAX_ARGUMENTS];
    if (!try_poisons(run, request, input_fds, other, has_gaps))
        return false;
    if (!any_differs(run, other))
        return true;
    /* An output that differs under the same poison too has some other cause, such as a race. */
    buffers_release(run);
    if (!launch_and_compare(run, request, input_fds, same))
        return false;
    for (size_t i = 0; i < run->job->argument_count; i++)
        if (differs(run, i, other) && !differs(run, i, same))
            return report(run, i, &other[i]);
    return true;
}

bool poison_test_config(struct run_state *run)
{
    /* A checker would see another poison than the reference's, and a checksum would too. */
    if (run->job->checker.function)
        return true;
    bool ok = true, watched = run->watches_variation;
    double rough_ms;
    run->watches_variation = false;
    for (run->poison = POISON_ORDINARY; ok && run->poison < POISON_COUNT; run->poison++)
        ok = buffers_reset(run) && timing_first_launch(run, &rough_ms) && check_all(run);
    run->poison = POISON_USUAL;
    run->watches_variation = watched;
    return ok || (run->failure.outcome &&
                  err_prefix(&run->failure.err, "with other leftovers in unwritten memory"));
}
