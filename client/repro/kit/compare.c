/* An output against the reference's, with isotune's own comparison. */
#include <stdio.h>

#include "repro.h"
#include "worker/run/multiset.h"

struct number_text {
    char text[40];
};

static struct number_text element_text(struct element_format format, const char *element)
{
    struct number_text out;
    word bits = element_read(format.bytes, (word)element);
    int unused = 64 - 8 * format.bytes;
    if (format.kind == ELEMENT_FLOAT)
        (void)snprintf(out.text, sizeof out.text, "%.*g", format.bytes == 8 ? 16 : 8,
                       element_decode_float(format, bits));
    else if (format.kind == ELEMENT_SIGNED)
        (void)snprintf(out.text, sizeof out.text, "%lld", (long long)(bits << unused) >> unused);
    else
        (void)snprintf(out.text, sizeof out.text, "%llu", bits);
    return out;
}

void compare_output(const struct argument *argument, const char *got, const char *expected)
{
    struct finding survey = {0}, found = {0};
    struct task task = {.kind = TASK_SURVEY,
                        .format = argument->format,
                        .target = (word)expected,
                        .source = (word)expected,
                        .bytes = argument->bytes,
                        .pattern = poison_for(argument->format)};
    task_perform(&task, 0, 1, &survey);
    task.kind = TASK_COMPARE;
    task.target = (word)got;
    task.tolerance = tolerance_for(task.format, task_magnitude(&survey), argument->tolerance);
    if (argument->any_order)
        multiset_compare(&task, &found);
    else
        task_perform(&task, 0, 1, &found);
    if (task_passes(&found, argument->mismatch, task.bytes / (word)task.format.bytes))
        return;
    size_t offset = ~found.first_inverted, size = (size_t)task.format.bytes;
    bool unwritten = element_read(task.format.bytes, task.target + offset) ==
                     task_pattern_at(&task, task.target + offset);
    fail("wrong_result", "%s[%zu] is %s, not %s; %llu of %zu elements differ", argument->name,
         offset / size, unwritten ? "unwritten" : element_text(task.format, got + offset).text,
         argument->any_order ? "one of the reference's"
                             : element_text(task.format, expected + offset).text,
         found.count, argument->bytes / size);
}
