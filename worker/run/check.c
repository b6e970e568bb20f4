#include "worker/run/check.h"

#include <stdio.h>

#include "common/job/fill.h"
#include "worker/run/buffers.h"

/* Each argument has these findings, so that one copy from the device brings all of them. */
enum {
    SLACK_BEFORE,
    SLACK_AFTER,
    INPUT_COPY,
    OUTPUT,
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

static bool submit_comparison(struct run_state *run, size_t index, size_t start, size_t bytes,
                              int finding)
{
    const struct buffer *buffer = &run->buffers[index];
    const struct kept *kept = &run->store.kept[index];
    struct tolerance given = {run->job->rules.rtol, run->job->rules.atol};
    struct task task = buffer_task(buffer, TASK_COMPARE);
    task.finding = finding;
    task.target += start;
    task.bytes = bytes;
    task.tolerance = tolerance_for(task.format, kept->magnitude, given);
    return store_stage(run, (size_t)kept->expected + start, bytes, &task.source) &&
           run_submit(run, &task);
}

static bool compare_in_pieces(struct run_state *run, size_t index, struct finding *total)
{
    size_t bytes = run->buffers[index].bytes;
    for (size_t start = 0; start < bytes; start += STORE_PIECE_BYTES) {
        struct finding found;
        if (!run_phase(run, PHASE_WORK) ||
            !submit_comparison(run, index, start, piece_bytes(bytes - start, STORE_PIECE_BYTES),
                               0) ||
            !run_collect(run, &found, 1))
            return false;
        if (found.count && !total->count)
            total->first_inverted = ~(start + ~found.first_inverted);
        total->count += found.count;
    }
    return true;
}

/* Uploading the expected values is slow, so an output whose checksum has passed skips that. */
static bool compare_with_spilled(struct run_state *run, size_t index, struct finding *total)
{
    struct kept *kept = &run->store.kept[index];
    struct task task = buffer_task(&run->buffers[index], TASK_SURVEY);
    struct finding survey;
    if (!run_submit(run, &task) || !run_collect(run, &survey, 1))
        return false;
    if (kept->passed && survey.checksum == kept->passed)
        return true;
    if (!compare_in_pieces(run, index, total))
        return false;
    if (output_passes(total->count))
        kept->passed = survey.checksum;
    return true;
}

static void print_element(char *out, size_t size, enum dtype type, word bits)
{
    struct element_format format = fill_format(type);
    int unused_bits = 64 - 8 * format.bytes;
    double number = dtype_load(type, &bits);
    if (isnan(number))
        (void)snprintf(out, size, "nan");
    else if (format.kind == ELEMENT_FLOAT)
        (void)snprintf(out, size, "%.*g",
                       format.bytes == 8   ? 16
                       : format.bytes == 4 ? 8
                                           : 5,
                       number);
    else if (format.kind == ELEMENT_SIGNED)
        (void)snprintf(out, size, "%lld", (long long)(bits << unused_bits) >> unused_bits);
    else
        (void)snprintf(out, size, "%llu", bits);
}

static bool report_difference(struct run_state *run, size_t index, const struct finding *found)
{
    struct backend *backend = run->backend;
    const struct buffer *buffer = &run->buffers[index];
    enum dtype type = buffer->argument->type;
    size_t size = dtype_size(type), offset = ~found->first_inverted;
    word got = 0, expected = 0, source;
    if (!store_stage(run, (size_t)run->store.kept[index].expected + offset, size, &source) ||
        !backend->calls->download(backend, &expected, source, size, &run->failure) ||
        !backend->calls->download(backend, &got, buffer->address + offset, size, &run->failure))
        return false;
    char got_text[32], expected_text[32];
    print_element(got_text, sizeof got_text, type, got);
    print_element(expected_text, sizeof expected_text, type, expected);
    /* A single byte equals the poison by chance too often to be called unwritten. */
    word poison = poison_for(fill_format(type)) >> (64 - 8 * size);
    bool poisoned = buffer->argument->fill.kind == FILL_NONE && size > 1;
    const char *remark = poisoned && got == poison        ? " (not written)"
                         : poisoned && expected == poison ? " (the reference does not write it)"
                                                          : "";
    return failure_set(&run->failure, OUTCOME_WRONG_RESULT,
                       "%s[%zu] is %s, expected %s%s; %llu of %zu elements differ",
                       buffer->argument->name, offset / size, got_text, expected_text, remark,
                       found->count, buffer->bytes / size);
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

static bool check(struct run_state *run, bool outputs)
{
    struct finding findings[TASK_FINDINGS];
    size_t count = run->job->argument_count;
    bool spilled = run->store.spilled.bytes > 0;
    for (size_t i = 0; i < count; i++) {
        if (!run_phase(run, PHASE_WORK))
            return false;
        for (int part = 0; part < OUTPUT; part++) {
            struct task task = guard_task(run, i, part);
            if (!run_submit(run, &task))
                return false;
        }
        if (outputs && !spilled && run->store.kept[i].expected >= 0 &&
            !submit_comparison(run, i, 0, run->buffers[i].bytes, (int)i * FINDINGS_EACH + OUTPUT))
            return false;
    }
    if (!run_collect(run, findings, count * FINDINGS_EACH) || !judge_guards(run, findings))
        return false;
    for (size_t i = 0; outputs && i < count; i++) {
        struct finding *found = &findings[i * FINDINGS_EACH + OUTPUT];
        if (spilled && run->store.kept[i].expected >= 0 && !compare_with_spilled(run, i, found))
            return false;
        if (!output_passes(found->count))
            return report_difference(run, i, found);
    }
    return true;
}

bool check_guards(struct run_state *run)
{
    return check(run, false);
}

bool check_all(struct run_state *run)
{
    return check(run, true);
}
