/* Placing buffers between the guards of common/policy/guards.h, and checking those. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "repro.h"

enum {
    PIECE_BYTES = 4 << 20
};

struct buffer buffers[MAX_ARGUMENTS];

static void data_write(const struct argument *argument, const struct data *data, char *bytes)
{
    if (data->kind == FROM_FILE) {
        FILE *file = fopen(data->file, "rb");
        if (!file || fseek(file, data->offset, SEEK_SET) != 0 ||
            fread(bytes, 1, argument->bytes, file) != argument->bytes)
            trouble("%s does not hold the %zu bytes of %s", data->file, argument->bytes,
                    argument->name);
        (void)fclose(file);
        return;
    }
    struct task task = {.kind = data->kind == RANDOM ? TASK_GENERATE : TASK_SET,
                        .format = argument->format,
                        .target = (word)bytes,
                        .bytes = argument->bytes,
                        .pattern =
                            data->kind == POISON ? poison_for(argument->format) : data->pattern,
                        .random = data->random};
    task_perform(&task, 0, 1, &(struct finding){0});
}

char *data_make(const struct argument *argument, const struct data *data)
{
    char *bytes = allocate(argument->bytes);
    data_write(argument, data, bytes);
    return bytes;
}

char *buffer_read(const struct buffer *buffer)
{
    char *bytes = allocate(buffer->argument->bytes);
    device_download(bytes, buffer->address, buffer->argument->bytes);
    return bytes;
}

static size_t round_up(size_t bytes, size_t step)
{
    return (bytes + step - 1) / step * step;
}

/* What the region holds before a launch. */
static char *region_image(const struct buffer *buffer)
{
    const struct argument *argument = buffer->argument;
    char *image = allocate(buffer->region_bytes);
    struct task slack = {
        .kind = TASK_SET,
        .format = {.bytes = 1},
        .target = (word)image,
        .bytes = buffer->region_bytes,
        .pattern = argument->kind == INPUT ? FLOAT_POISON : canary_for((size_t)(buffer - buffers))};
    task_perform(&slack, 0, 1, &(struct finding){0});
    data_write(argument, &argument->fill, image + (buffer->address - buffer->region));
    return image;
}

static void place(struct buffer *buffer, const struct argument *argument, struct layout layout)
{
    size_t slack = state.mode == WIDE        ? DIAGNOSIS_SLACK_BYTES
                   : argument->kind == INPUT ? 0
                                             : layout.slack;
    size_t span = argument->skew + argument->bytes;
    if (state.mode == EXACT) {
        slack = 0;
        buffer->region_bytes = span;
    } else {
        span = round_up(span, BUFFER_ALIGNMENT);
        buffer->region_bytes = round_up(span + 2 * slack, layout.granule);
    }
    buffer->region = device_allocate(buffer->region_bytes);
    buffer->address = buffer->region + buffer->region_bytes - slack - span + argument->skew;
    buffer->argument = argument;
    buffer->initial = region_image(buffer);
    device_upload(buffer->region, buffer->initial, buffer->region_bytes);
    if (argument->kind == INPUT && state.mode != EXACT)
        device_protect(buffer->region, buffer->region_bytes);
}

static void fill_table(const struct buffer *table)
{
    const struct argument *argument = table->argument;
    char *pointers = table->initial + (table->address - table->region);
    for (size_t i = 0; i < argument->bytes / sizeof(word); i++) {
        const struct buffer *target = &buffers[argument->targets[i % argument->target_count]];
        word pointer = target->address + i / argument->target_count * argument->stride *
                                             (size_t)target->argument->format.bytes;
        memcpy(pointers + i * sizeof pointer, &pointer, sizeof pointer);
    }
}

void buffers_place(const struct unit *unit)
{
    struct layout layout = device_open();
    for (size_t i = 0; i < unit->argument_count; i++) {
        const struct argument *argument = &unit->arguments[i];
        struct buffer *buffer = &buffers[i];
        /* The reference and the config differ only in the size of their scratch. */
        if (argument->kind > SCRATCH ||
            (buffer->argument && buffer->argument->bytes == argument->bytes))
            continue;
        if (buffer->argument)
            device_release(buffer->region, buffer->region_bytes);
        free(buffer->initial);
        place(buffer, argument, layout);
    }
    for (size_t i = 0; i < unit->argument_count; i++)
        if (unit->arguments[i].targets)
            fill_table(&buffers[i]);
}

void buffers_reset(bool with_scratch)
{
    for (const struct buffer *buffer = buffers; buffer < buffers + MAX_ARGUMENTS; buffer++)
        if (buffer->argument && (buffer->argument->kind == OUTPUT ||
                                 (with_scratch && buffer->argument->kind == SCRATCH)))
            device_upload(buffer->region, buffer->initial, buffer->region_bytes);
}

void fail_overrun(const struct buffer *buffer, word address)
{
    const struct argument *argument = buffer->argument;
    char detail[512];
    overrun_describe(detail, sizeof detail,
                     (struct overrun){argument->name, argument->bytes, argument->format.bytes,
                                      (long long)(address - buffer->address),
                                      address - buffer->region < buffer->region_bytes});
    fail("out_of_bounds", "%s", detail);
}

static void check_unchanged(const struct buffer *buffer, size_t start, size_t end)
{
    static char now[PIECE_BYTES];
    for (; start < end; start += PIECE_BYTES) {
        size_t bytes = end - start < PIECE_BYTES ? end - start : PIECE_BYTES, same = 0;
        device_download(now, buffer->region + start, bytes);
        if (memcmp(now, buffer->initial + start, bytes) == 0)
            continue;
        while (now[same] == buffer->initial[start + same])
            same++;
        fail_overrun(buffer, buffer->region + start + same);
    }
}

void buffers_check_guards(void)
{
    for (const struct buffer *buffer = buffers; buffer < buffers + MAX_ARGUMENTS; buffer++) {
        if (!buffer->argument)
            continue;
        size_t start = buffer->address - buffer->region;
        size_t written = buffer->argument->kind == INPUT ? 0 : buffer->argument->bytes;
        check_unchanged(buffer, 0, start);
        check_unchanged(buffer, start + written, buffer->region_bytes);
    }
}
