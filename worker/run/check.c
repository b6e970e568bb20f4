#include "worker/run/check.h"

#include <stdio.h>

#include "common/job/fill.h"
#include "worker/run/buffers.h"
#include "worker/run/overrun.h"
#include "worker/run/tolerance.h"

/* Each argument has these findings, so that one copy from the device brings all of them. */
enum {
    SLACK_BEFORE,
    SLACK_AFTER,
    INPUT_COPY,
    OUTPUT,
    FINDINGS_EACH
};
_Static_assert(FINDINGS_EACH *JOB_MAX_ARGUMENTS <= TASK_FINDINGS, "too few findings");

static struct task guard_task(const struct rig *rig, size_t index, int part)
{
    const struct buffer *buffer = &rig->buffers[index];
    struct task task = {.kind = TASK_MATCH,
                        .finding = (int)index * FINDINGS_EACH + part,
                        .format = {.bytes = 1},
                        .pattern = buffer_canary(index)};
    if (!buffer_is_writable(rig, index))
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
        task.source = rig->originals[index].address;
        task.bytes = buffer->bytes;
    }
    return task;
}

static bool submit_comparison(struct rig *rig, size_t index, size_t start, size_t bytes,
                              int finding)
{
    const struct buffer *buffer = &rig->buffers[index];
    const struct kept *kept = &rig->store.kept[index];
    struct tolerance given = {rig->job->rtol, rig->job->atol};
    struct tolerance tolerance = tolerance_for(buffer->argument->type, kept->magnitude, given);
    struct task task = buffer_task(buffer, TASK_COMPARE);
    task.finding = finding;
    task.target += start;
    task.bytes = bytes;
    task.rtol = tolerance.rtol;
    task.atol = tolerance.atol;
    return store_stage(rig, (size_t)kept->expected + start, bytes, &task.source) &&
           rig_submit(rig, &task);
}

static bool compare_in_pieces(struct rig *rig, size_t index, struct finding *total)
{
    size_t bytes = rig->buffers[index].bytes;
    for (size_t start = 0; start < bytes; start += STORE_PIECE_BYTES) {
        struct finding found;
        if (!rig_phase(rig, PHASE_WORK) ||
            !submit_comparison(rig, index, start, piece_bytes(bytes - start, STORE_PIECE_BYTES),
                               0) ||
            !rig_collect(rig, &found, 1))
            return false;
        if (found.count && !total->count)
            total->first_inverted = ~(start + ~found.first_inverted);
        total->count += found.count;
    }
    return true;
}

/* Bringing the expected values over is slow, so the very bits that passed before pass without. */
static bool compare_with_spilled(struct rig *rig, size_t index, struct finding *total)
{
    struct kept *kept = &rig->store.kept[index];
    struct task task = buffer_task(&rig->buffers[index], TASK_SURVEY);
    struct finding survey;
    if (!rig_submit(rig, &task) || !rig_collect(rig, &survey, 1))
        return false;
    if (kept->passed && survey.checksum == kept->passed)
        return true;
    if (!compare_in_pieces(rig, index, total))
        return false;
    if (!total->count)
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

static bool report_difference(struct rig *rig, size_t index, const struct finding *found)
{
    struct backend *backend = rig->backend;
    const struct buffer *buffer = &rig->buffers[index];
    enum dtype type = buffer->argument->type;
    size_t size = dtype_size(type), offset = ~found->first_inverted;
    word got = 0, expected = 0, source;
    if (!store_stage(rig, (size_t)rig->store.kept[index].expected + offset, size, &source) ||
        !backend->calls->download(backend, &expected, source, size, &rig->failure) ||
        !backend->calls->download(backend, &got, buffer->address + offset, size, &rig->failure))
        return false;
    char got_text[32], expected_text[32];
    print_element(got_text, sizeof got_text, type, got);
    print_element(expected_text, sizeof expected_text, type, expected);
    /* In a byte, the poison is too likely to be a real value to say that it is not. */
    word poison = buffer_poison(type) >> (64 - 8 * size);
    bool poisoned = buffer->argument->fill.kind == FILL_NONE && size > 1;
    const char *remark = poisoned && got == poison        ? " (not written)"
                         : poisoned && expected == poison ? " (the reference does not write it)"
                                                          : "";
    return failure_set(&rig->failure, OUTCOME_WRONG_RESULT,
                       "%s[%zu] is %s, expected %s%s; %llu of %zu elements differ",
                       buffer->argument->name, offset / size, got_text, expected_text, remark,
                       found->count, buffer->bytes / size);
}

static bool judge_guards(struct rig *rig, const struct finding *findings)
{
    for (size_t i = 0; i < rig->job->argument_count; i++)
        for (int part = 0; part < OUTPUT; part++) {
            const struct finding *found = &findings[i * FINDINGS_EACH + part];
            if (!found->count)
                continue;
            char detail[512];
            overrun_describe(detail, sizeof detail, &rig->buffers[i],
                             guard_task(rig, i, part).target + ~found->first_inverted, true);
            return failure_set(&rig->failure, OUTCOME_OUT_OF_BOUNDS, "%s", detail);
        }
    return true;
}

static bool check(struct rig *rig, bool outputs)
{
    struct finding findings[TASK_FINDINGS];
    size_t count = rig->job->argument_count;
    bool spilled = rig->store.spilled.bytes > 0;
    for (size_t i = 0; i < count; i++) {
        if (!rig_phase(rig, PHASE_WORK))
            return false;
        for (int part = 0; part < OUTPUT; part++) {
            struct task task = guard_task(rig, i, part);
            if (!rig_submit(rig, &task))
                return false;
        }
        if (outputs && !spilled && rig->store.kept[i].expected >= 0 &&
            !submit_comparison(rig, i, 0, rig->buffers[i].bytes, (int)i * FINDINGS_EACH + OUTPUT))
            return false;
    }
    if (!rig_collect(rig, findings, count * FINDINGS_EACH) || !judge_guards(rig, findings))
        return false;
    for (size_t i = 0; outputs && i < count; i++) {
        struct finding *found = &findings[i * FINDINGS_EACH + OUTPUT];
        if (spilled && rig->store.kept[i].expected >= 0 && !compare_with_spilled(rig, i, found))
            return false;
        if (found->count)
            return report_difference(rig, i, found);
    }
    return true;
}

bool check_guards(struct rig *rig)
{
    return check(rig, false);
}

bool check_all(struct rig *rig)
{
    return check(rig, true);
}
