/* An output against the reference's, with isotune's own comparison. */
#include <stdio.h>

#include "repro.h"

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

static double default_atol(const struct argument *argument, struct task task)
{
    struct finding survey = {0};
    task.kind = TASK_SURVEY;
    task.target = task.source;
    task_perform(&task, 0, 1, &survey);
    double magnitude = task_magnitude(&survey);
    if (magnitude == 0 || argument->format.kind != ELEMENT_FLOAT)
        return 0;
    return fmax(argument->atol_share * magnitude, element_decode_float(argument->format, 1));
}

void compare_output(const struct argument *argument, const char *got, const char *expected)
{
    struct finding found = {0};
    struct task task = {.kind = TASK_COMPARE,
                        .format = argument->format,
                        .target = (word)got,
                        .source = (word)expected,
                        .bytes = argument->bytes,
                        .pattern = poison_of(argument),
                        .rtol = argument->rtol};
    task.atol = argument->atol < 0 ? default_atol(argument, task) : argument->atol;
    task_perform(&task, 0, 1, &found);
    if (found.count == 0)
        return;
    size_t offset = ~found.first_inverted, size = (size_t)task.format.bytes;
    bool unwritten = element_read(task.format.bytes, task.target + offset) ==
                     task_pattern_at(&task, task.target + offset);
    fail("wrong_result", "%s[%zu] is %s, not %s; %llu of %zu elements differ", argument->name,
         offset / size, unwritten ? "unwritten" : element_text(task.format, got + offset).text,
         element_text(task.format, expected + offset).text, found.count, argument->bytes / size);
}
