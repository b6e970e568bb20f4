#include "worker/run/buffers.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/fill.h"

enum {
    GPU_SLACK_BYTES = 256 << 10,
    DIAGNOSIS_SLACK_BYTES = 16 << 20,
    UPLOAD_BYTES = 4 << 20,
    /* Filling more than this is not left to count against the candidate's deadline. */
    SLOW_FILL_BYTES = 16 << 20
};

size_t buffer_skew(const struct argument *argument)
{
    return argument->offset * dtype_size(argument->type) % BUFFER_ALIGNMENT;
}

word buffer_poison(enum dtype type)
{
    /* All ones is a NaN in every float type, but as an integer it is a likely answer. */
    return dtype_is_float(type) ? ~0ULL : 0xa5a5a5a5a5a5a5a5ULL;
}

word buffer_canary(size_t index)
{
    /*
     * Ordinary numbers in every type, so that arithmetic in place changes them. Neighbours differ,
     * so that a copy from one slack to another shows.
     */
    return 0x3b3d39373a3c3e35ULL ^ 0x0101010101010101ULL * (index % 16);
}

struct task buffer_task(const struct buffer *buffer, enum task_kind kind)
{
    return (struct task){.kind = kind,
                         .format = fill_format(buffer->argument->type),
                         .target = buffer->address,
                         .bytes = buffer->bytes,
                         .pattern = buffer_poison(buffer->argument->type)};
}

bool buffer_copy(struct rig *rig, word target, word source, size_t bytes)
{
    struct task task = {.kind = TASK_COPY,
                        .format = {.bytes = 1},
                        .target = target,
                        .source = source,
                        .bytes = bytes};
    return rig_submit(rig, &task);
}

static bool upload_fill(struct rig *rig, const struct buffer *buffer, const struct fill *fill)
{
    struct backend *backend = rig->backend;
    struct err *err = &rig->failure.err;
    size_t size = dtype_size(buffer->argument->type);
    void *data = xcalloc(piece_bytes(buffer->bytes, UPLOAD_BYTES) + 1, 1);
    struct filler filler;
    bool ok = filler_open(&filler, buffer->argument, fill, buffer->bytes / size,
                          rig->session->files, err);
    for (size_t done = 0; ok && done < buffer->bytes; done += UPLOAD_BYTES) {
        size_t bytes = piece_bytes(buffer->bytes - done, UPLOAD_BYTES);
        ok = rig_phase(rig, PHASE_WORK) &&
             filler_read(&filler, done / size, bytes / size, data, err) &&
             backend->calls->upload(backend, buffer->address + done, data, bytes, &rig->failure);
    }
    filler_close(&filler);
    free(data);
    return ok;
}

bool buffer_fill(struct rig *rig, const struct buffer *buffer, const struct fill *fill)
{
    struct task task = buffer_task(buffer, TASK_SET);
    if (fill->kind == FILL_EXPR || fill->kind == FILL_FILE)
        return upload_fill(rig, buffer, fill);
    if (fill->kind == FILL_CONSTANT &&
        !fill_pattern(buffer->argument, &task.pattern, &rig->failure.err))
        return false;
    if (fill->kind == FILL_NORMAL || fill->kind == FILL_UNIFORM) {
        task.kind = TASK_GENERATE;
        task.random = fill_random(buffer->argument);
    }
    return rig_submit(rig, &task);
}

bool buffer_is_writable(const struct rig *rig, size_t index)
{
    const struct argument *argument = rig->buffers[index].argument;
    return argument && (argument->role != ROLE_IN || rig->originals[index].region.bytes);
}

static bool measure(struct rig *rig, const struct plan *plan, size_t index, size_t *bytes)
{
    const struct argument *argument = &rig->job->arguments[index];
    int64_t count = 0;
    if (plan) {
        *bytes = plan->arguments[index].bytes;
        return true;
    }
    if (expr_is_constant(argument->count) &&
        !expr_eval_i64(argument->count, NULL, &count, &rig->failure.err))
        return false;
    if (count < 0 || __builtin_mul_overflow(count, dtype_size(argument->type), bytes))
        return err_set(&rig->failure.err, ERR_INPUT, "argument %s cannot have %lld elements",
                       argument->name, (long long)count);
    return true;
}

bool buffers_measure(struct rig *rig, const struct plan *plan)
{
    const struct device *device = &rig->job->device;
    double fixed = 0, all = 0, memory = (double)device->memory_bytes;
    for (size_t i = 0; i < rig->job->argument_count; i++) {
        const struct argument *argument = &rig->job->arguments[i];
        struct buffer *buffer = &rig->buffers[i];
        size_t bytes = 0;
        if (argument->kind != ARGUMENT_BUFFER)
            continue;
        if (!measure(rig, plan, i, &bytes))
            return false;
        if (bytes != buffer->bytes)
            rig->backend->calls->release(rig->backend, &buffer->region);
        buffer->argument = argument;
        buffer->bytes = bytes;
        fixed += expr_is_constant(argument->count) ? (double)bytes : 0;
        all += (double)bytes;
    }
    if (all <= memory)
        return true;
    err_set(&rig->failure.err, ERR_INPUT, "the buffers take %.0f MiB, but %s has %.0f MiB",
            all / 0x1p20, device->name, memory / 0x1p20);
    if (fixed <= memory)
        rig->failure.outcome = OUTCOME_OUT_OF_MEMORY;
    return false;
}

static size_t span_bytes(const struct buffer *buffer)
{
    return round_up(buffer_skew(buffer->argument) + buffer->bytes + !buffer->bytes,
                    BUFFER_ALIGNMENT);
}

static size_t region_bytes(const struct rig *rig, const struct buffer *buffer, size_t slack)
{
    return round_up(span_bytes(buffer) + 2 * slack, rig->backend->granule);
}

static void settle(struct buffer *buffer, size_t slack)
{
    buffer->address = buffer->region.address + buffer->region.bytes - slack - span_bytes(buffer) +
                      buffer_skew(buffer->argument);
}

static bool allocate(struct rig *rig, struct buffer *buffer, size_t slack, bool shareable,
                     word pattern)
{
    size_t bytes = region_bytes(rig, buffer, slack);
    if (!rig->backend->calls->allocate(rig->backend, bytes, shareable, &buffer->region,
                                       &rig->failure)) {
        rig->wanted_bytes = bytes;
        err_prefix(&rig->failure.err, "allocating %zu MiB for %s", bytes >> 20,
                   buffer->argument->name);
        return expr_is_constant(buffer->argument->count) && failure_blame_machine(&rig->failure);
    }
    settle(buffer, slack);
    struct task before = {.kind = TASK_SET, .format = {.bytes = 1}, .pattern = pattern};
    struct task after = before;
    before.target = buffer->region.address;
    before.bytes = buffer->address - before.target;
    after.target = buffer->address + buffer->bytes;
    after.bytes = buffer->region.address + bytes - after.target;
    return rig_submit(rig, &before) && rig_submit(rig, &after);
}

bool buffers_create_inputs(struct rig *rig, struct fd_list *fds)
{
    for (size_t i = 0; i < rig->job->argument_count; i++) {
        struct buffer *buffer = &rig->buffers[i];
        if (!buffer->argument || buffer->argument->role != ROLE_IN)
            continue;
        if (!rig_phase(rig, PHASE_WORK) || !allocate(rig, buffer, 0, true, ~0ULL) ||
            !buffer_fill(rig, buffer, &buffer->argument->fill) ||
            !rig->backend->calls->share(rig->backend, &buffer->region, &fds->fds[fds->count],
                                        &rig->failure))
            return false;
        rig->store.kept[i].input = (int64_t)fds->count++;
    }
    return true;
}

static bool import_input(struct rig *rig, size_t index, const struct fd_list *fds)
{
    struct buffer *buffer = &rig->buffers[index];
    int fd;
    if (!rig_descriptor(rig, fds, rig->store.kept[index].input, &fd) ||
        !rig->backend->calls->import(rig->backend, fd, region_bytes(rig, buffer, 0),
                                     &buffer->region, &rig->failure))
        return false;
    settle(buffer, 0);
    return true;
}

/* A write to a copy shows where it went. Without room for one, the input stays read-only. */
static bool copy_input(struct rig *rig, size_t index)
{
    struct buffer *buffer = &rig->buffers[index], copy = *buffer;
    size_t free_bytes;
    if (!rig->backend->calls->free_bytes(rig->backend, &free_bytes, &rig->failure))
        return false;
    if (region_bytes(rig, buffer, DIAGNOSIS_SLACK_BYTES) > free_bytes / 10 * 9)
        return true;
    if (!allocate(rig, &copy, DIAGNOSIS_SLACK_BYTES, false, buffer_canary(index)))
        return false;
    rig->originals[index] = *buffer;
    *buffer = copy;
    return buffer_copy(rig, copy.address, rig->originals[index].address, copy.bytes);
}

bool buffers_place(struct rig *rig, const struct fd_list *fds)
{
    size_t count = rig->job->argument_count;
    size_t slack = rig->backend->is_host ? 0
                   : rig->diagnose       ? DIAGNOSIS_SLACK_BYTES
                                         : GPU_SLACK_BYTES;
    /* Scratch that depends on the config goes last, so that it is the one to find no room. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < count; i++) {
            struct buffer *buffer = &rig->buffers[i];
            if (!buffer->argument || buffer->region.bytes ||
                (pass == 0 && !expr_is_constant(buffer->argument->count)))
                continue;
            if (!rig_phase(rig, PHASE_WORK) ||
                !(buffer->argument->role == ROLE_IN
                      ? import_input(rig, i, fds)
                      : allocate(rig, buffer, slack, false, buffer_canary(i))))
                return false;
        }
    for (size_t i = 0; rig->diagnose && i < count; i++)
        if (rig->buffers[i].argument && !buffer_is_writable(rig, i) && !copy_input(rig, i))
            return false;
    return true;
}

bool buffers_reset(struct rig *rig)
{
    for (size_t i = 0; i < rig->job->argument_count; i++) {
        const struct buffer *buffer = &rig->buffers[i];
        int64_t pristine = rig->store.kept[i].pristine;
        if (!buffer->argument || buffer->argument->role == ROLE_IN)
            continue;
        if (buffer->bytes > SLOW_FILL_BYTES && rig->backend->is_host && !rig_phase(rig, PHASE_WORK))
            return false;
        if (!(pristine >= 0 ? store_restore(rig, buffer, pristine)
                            : buffer_fill(rig, buffer, &buffer->argument->fill)))
            return false;
    }
    return true;
}

bool buffers_are_large(const struct rig *rig)
{
    size_t bytes = 0;
    for (size_t i = 0; i < rig->job->argument_count; i++)
        if (buffer_is_writable(rig, i))
            bytes += rig->buffers[i].region.bytes;
    return bytes > (size_t)rig->job->device.memory_bytes / 64;
}

void buffers_release(struct rig *rig)
{
    for (size_t i = 0; i < rig->job->argument_count; i++) {
        rig->backend->calls->release(rig->backend, &rig->buffers[i].region);
        rig->backend->calls->release(rig->backend, &rig->originals[i].region);
    }
}
