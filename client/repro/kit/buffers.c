/*
 *     | unmapped | slack | buffer | slack | unmapped |
 *
 * The slack of a written buffer holds a canary. That of an input is short and reads as NaN.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "repro.h"

enum {
    WIDE_SLACK_BYTES = 16 << 20,
    PIECE_BYTES = 4 << 20
};

struct buffer buffers[MAX_ARGUMENTS];

word poison_of(const struct argument *argument)
{
    return argument->format.kind == ELEMENT_FLOAT ? ~0ULL : 0xa5a5a5a5a5a5a5a5ULL;
}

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
                        .pattern = data->kind == POISON ? poison_of(argument) : data->pattern,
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
    int canary = 0x30 + (int)((buffer - buffers) % 16);
    memset(image, argument->kind == INPUT ? 0xff : canary, buffer->region_bytes);
    data_write(argument, &argument->fill, image + (buffer->address - buffer->region));
    return image;
}

static void place(struct buffer *buffer, const struct argument *argument, struct layout layout)
{
    size_t slack = state.mode == WIDE        ? WIDE_SLACK_BYTES
                   : argument->kind == INPUT ? 0
                                             : layout.slack;
    size_t span = argument->skew + argument->bytes;
    if (state.mode == EXACT) {
        slack = 0;
        buffer->region_bytes = span;
    } else {
        span = round_up(span, 256);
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
}

void buffers_reset(void)
{
    for (const struct buffer *buffer = buffers; buffer < buffers + MAX_ARGUMENTS; buffer++)
        if (buffer->argument && buffer->argument->kind != INPUT)
            device_upload(buffer->region, buffer->initial, buffer->region_bytes);
}

void fail_overrun(const struct buffer *buffer, word address)
{
    const struct argument *argument = buffer->argument;
    long long size = argument->format.bytes, offset = (long long)(address - buffer->address);
    fail("out_of_bounds", "%s %s %s, at %s[%lld]",
         address - buffer->region < buffer->region_bytes ? "write" : "read or write",
         offset < 0                         ? "before the start of"
         : (size_t)offset < argument->bytes ? "into the input"
                                            : "past the end of",
         argument->name, argument->name, (offset < 0 ? offset - size + 1 : offset) / size);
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
