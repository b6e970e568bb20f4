#include "worker/run/buffers.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/job/fill.h"
#include "common/policy/sampling.h"

enum {
    UPLOAD_BYTES = 4 << 20,
    /* A longer fill on the host is announced as work, to keep it out of the launch's deadline. */
    SLOW_FILL_BYTES = 16 << 20
};

size_t buffer_skew(const struct argument *argument)
{
    return argument->offset * dtype_size(argument->type) % BUFFER_ALIGNMENT;
}

struct task buffer_task(const struct buffer *buffer, enum task_kind kind)
{
    return (struct task){.kind = kind,
                         .format = fill_format(buffer->argument->type),
                         .target = buffer->address,
                         .bytes = buffer->bytes,
                         .pattern = poison_for(fill_format(buffer->argument->type))};
}

bool buffer_submit(struct run_state *run, const struct buffer *buffer, enum task_kind kind,
                   int finding)
{
    struct task task = buffer_task(buffer, kind);
    task.finding = finding;
    return run_submit(run, &task);
}

void *buffer_download(struct run_state *run, const struct buffer *buffer)
{
    void *data = xreallocarray(NULL, buffer->bytes + 1, 1);
    if (run->backend->calls->download(run->backend, data, buffer->address, buffer->bytes,
                                      &run->failure))
        return data;
    free(data);
    return NULL;
}

bool buffer_copy(struct run_state *run, word target, word source, size_t bytes)
{
    struct task task = {.kind = TASK_COPY,
                        .format = {.bytes = 1},
                        .target = target,
                        .source = source,
                        .bytes = bytes};
    return run_submit(run, &task);
}

static bool upload_fill(struct run_state *run, const struct buffer *buffer, const struct fill *fill)
{
    struct backend *backend = run->backend;
    struct err *err = &run->failure.err;
    size_t size = dtype_size(buffer->argument->type);
    void *data = xcalloc(piece_bytes(buffer->bytes, UPLOAD_BYTES) + 1, 1);
    struct filler filler;
    bool ok = filler_open(&filler, buffer->argument, fill, buffer->bytes / size,
                          run->session->files, err);
    for (size_t done = 0; ok && done < buffer->bytes; done += UPLOAD_BYTES) {
        size_t bytes = piece_bytes(buffer->bytes - done, UPLOAD_BYTES);
        ok = run_phase(run, PHASE_WORK) &&
             filler_read(&filler, done / size, bytes / size, data, err) &&
             backend->calls->upload(backend, buffer->address + done, data, bytes, &run->failure);
    }
    filler_close(&filler);
    free(data);
    return ok;
}

static bool upload_pointers(struct run_state *run, const struct buffer *table,
                            const struct fill *fill)
{
    size_t count = table->bytes / sizeof(word);
    word *pointers = xcalloc(count, sizeof *pointers);
    for (size_t i = 0; i < count; i++) {
        const struct buffer *target = &run->buffers[fill->targets[i % fill->target_count]];
        pointers[i] = target->address +
                      i / fill->target_count * fill->stride * dtype_size(target->argument->type);
    }
    bool ok = run->backend->calls->upload(run->backend, table->address, pointers, table->bytes,
                                          &run->failure);
    free(pointers);
    return ok;
}

bool buffer_fill(struct run_state *run, const struct buffer *buffer, const struct fill *fill)
{
    struct task task = buffer_task(buffer, TASK_SET);
    task.pattern = poison_pattern(task.format, run->poison);
    if (fill->kind == FILL_POINTERS)
        return upload_pointers(run, buffer, fill);
    if (fill->kind == FILL_EXPR || fill->kind == FILL_FILE)
        return upload_fill(run, buffer, fill);
    if (fill->kind == FILL_CONSTANT &&
        !fill_pattern(buffer->argument, &task.pattern, &run->failure.err))
        return false;
    if (fill_is_random(fill)) {
        task.kind = TASK_GENERATE;
        task.random = fill_random(buffer->argument);
        if (run->data_seed)
            task.random.seed = element_draw(task.random.seed, run->data_seed);
    }
    return run_submit(run, &task);
}

bool buffer_is_writable(const struct run_state *run, size_t index)
{
    const struct argument *argument = run->buffers[index].argument;
    return argument && (argument->role != ROLE_IN || run->originals[index].region.bytes);
}

static bool measure(struct run_state *run, const struct plan *plan, size_t index, size_t *bytes)
{
    const struct argument *argument = &run->job->arguments[index];
    int64_t count = 0;
    if (plan) {
        *bytes = plan->arguments[index].bytes;
        return true;
    }
    if (expr_is_constant(argument->count) &&
        !expr_eval_i64(argument->count, NULL, &count, &run->failure.err))
        return false;
    if (count < 0 || __builtin_mul_overflow(count, dtype_size(argument->type), bytes))
        return err_set(&run->failure.err, ERR_INPUT, "argument %s cannot have %lld elements",
                       argument->name, (long long)count);
    return true;
}

bool buffers_measure(struct run_state *run, const struct plan *plan)
{
    const struct device *device = &run->job->device;
    double fixed = 0, all = 0, memory = (double)device->memory_bytes;
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct argument *argument = &run->job->arguments[i];
        struct buffer *buffer = &run->buffers[i];
        size_t bytes = 0;
        if (argument->kind != ARGUMENT_BUFFER)
            continue;
        if (!measure(run, plan, i, &bytes))
            return false;
        if (bytes != buffer->bytes)
            run->backend->calls->release(run->backend, &buffer->region);
        buffer->argument = argument;
        buffer->bytes = bytes;
        fixed += expr_is_constant(argument->count) ? (double)bytes : 0;
        all += (double)bytes;
    }
    if (all <= memory)
        return true;
    err_set(&run->failure.err, ERR_INPUT, "the buffers take %.0f MiB, but %s has %.0f MiB",
            all / 0x1p20, device->name, memory / 0x1p20);
    if (fixed <= memory)
        run->failure.outcome = OUTCOME_OUT_OF_MEMORY;
    return false;
}

static size_t span_bytes(const struct buffer *buffer)
{
    return round_up(buffer_skew(buffer->argument) + buffer->bytes + !buffer->bytes,
                    BUFFER_ALIGNMENT);
}

static size_t region_bytes(const struct run_state *run, const struct buffer *buffer, size_t slack)
{
    return round_up(span_bytes(buffer) + 2 * slack, run->backend->granule);
}

static void set_address(struct buffer *buffer, size_t slack)
{
    buffer->address = buffer->region.address + buffer->region.bytes - slack - span_bytes(buffer) +
                      buffer_skew(buffer->argument);
}

static bool allocate(struct run_state *run, struct buffer *buffer, size_t slack, bool shareable,
                     word pattern)
{
    size_t bytes = region_bytes(run, buffer, slack);
    if (!run->backend->calls->allocate(run->backend, bytes, shareable, &buffer->region,
                                       &run->failure)) {
        run->wanted_bytes = bytes;
        err_prefix(&run->failure.err, "allocating %zu MiB for %s", bytes >> 20,
                   buffer->argument->name);
        return expr_is_constant(buffer->argument->count) && failure_blame_machine(&run->failure);
    }
    set_address(buffer, slack);
    struct task before = {.kind = TASK_SET, .format = {.bytes = 1}, .pattern = pattern};
    struct task after = before;
    before.target = buffer->region.address;
    before.bytes = buffer->address - before.target;
    after.target = buffer->address + buffer->bytes;
    after.bytes = buffer->region.address + bytes - after.target;
    return run_submit(run, &before) && run_submit(run, &after);
}

bool buffers_create_inputs(struct run_state *run, struct fd_list *fds)
{
    for (size_t i = 0; i < run->job->argument_count; i++) {
        struct buffer *buffer = &run->buffers[i];
        if (!buffer->argument || buffer->argument->role != ROLE_IN)
            continue;
        if (!run_phase(run, PHASE_WORK) || !allocate(run, buffer, 0, true, FLOAT_POISON) ||
            !buffer_fill(run, buffer, &buffer->argument->fill) ||
            !run->backend->calls->share(run->backend, &buffer->region, &fds->fds[fds->count],
                                        &run->failure))
            return false;
        run->store.kept[i].input = (int64_t)fds->count++;
    }
    return true;
}

static bool import_input(struct run_state *run, size_t index, const struct fd_list *fds)
{
    struct buffer *buffer = &run->buffers[index];
    int fd;
    if (!run_descriptor(run, fds, run->store.kept[index].input, &fd) ||
        !run->backend->calls->import(run->backend, fd, region_bytes(run, buffer, 0),
                                     &buffer->region, &run->failure))
        return false;
    set_address(buffer, 0);
    return true;
}

/* Swaps an input for a writable copy, if there is room, so that a write to it can be located. */
static bool copy_input(struct run_state *run, size_t index)
{
    struct buffer *buffer = &run->buffers[index], copy = *buffer;
    size_t free_bytes;
    if (!run->backend->calls->free_bytes(run->backend, &free_bytes, &run->failure))
        return false;
    if (region_bytes(run, buffer, DIAGNOSIS_SLACK_BYTES) > free_bytes / 10 * 9)
        return true;
    if (!allocate(run, &copy, DIAGNOSIS_SLACK_BYTES, false, canary_for(index)))
        return false;
    run->originals[index] = *buffer;
    *buffer = copy;
    return buffer_copy(run, copy.address, run->originals[index].address, copy.bytes);
}

bool buffers_place(struct run_state *run, const struct fd_list *fds)
{
    size_t count = run->job->argument_count;
    size_t slack = run->backend->is_host ? 0
                   : run->diagnose       ? DIAGNOSIS_SLACK_BYTES
                                         : GPU_SLACK_BYTES;
    /* Scratch that depends on the config goes last, so that a lack of room is put down to the
     * config. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < count; i++) {
            struct buffer *buffer = &run->buffers[i];
            if (!buffer->argument || buffer->region.bytes ||
                (pass == 0 && !expr_is_constant(buffer->argument->count)))
                continue;
            if (!run_phase(run, PHASE_WORK) ||
                !(buffer->argument->role == ROLE_IN
                      ? import_input(run, i, fds)
                      : allocate(run, buffer, slack, false, canary_for(i))))
                return false;
        }
    for (size_t i = 0; run->copies_inputs && i < count; i++)
        if (run->buffers[i].argument && !buffer_is_writable(run, i) && !copy_input(run, i))
            return false;
    return true;
}

bool buffers_swap_inputs(struct run_state *run, const struct fd_list *fds)
{
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct buffer *buffer = &run->buffers[i];
        if (buffer->region.bytes && buffer->argument->role == ROLE_IN && !import_input(run, i, fds))
            return false;
    }
    return true;
}

static bool is_any(const struct argument *argument)
{
    return argument->role != ROLE_IN;
}

static bool is_filled(const struct argument *argument)
{
    return argument->role != ROLE_IN && argument->fill.kind != FILL_NONE;
}

static bool reset(struct run_state *run, bool (*is_wanted)(const struct argument *))
{
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct buffer *buffer = &run->buffers[i];
        int64_t pristine = run->store.kept[i].pristine;
        if (!buffer->argument || !is_wanted(buffer->argument))
            continue;
        if (buffer->bytes > SLOW_FILL_BYTES && run->backend->is_host && !run_phase(run, PHASE_WORK))
            return false;
        if (!(pristine >= 0 ? store_restore(run, buffer, pristine)
                            : buffer_fill(run, buffer, &buffer->argument->fill)))
            return false;
    }
    return true;
}

bool buffers_reset(struct run_state *run)
{
    return reset(run, is_any);
}

bool buffers_reset_outputs(struct run_state *run)
{
    return reset(run, argument_is_output);
}

bool buffers_refill(struct run_state *run)
{
    return reset(run, is_filled);
}

bool buffers_are_large(const struct run_state *run)
{
    size_t bytes = 0;
    for (size_t i = 0; i < run->job->argument_count; i++)
        if (buffer_is_writable(run, i))
            bytes += run->buffers[i].region.bytes;
    return bytes > sampling_idle_bytes(run->job);
}

void buffers_release(struct run_state *run)
{
    for (size_t i = 0; i < run->job->argument_count; i++) {
        run->backend->calls->release(run->backend, &run->buffers[i].region);
        run->backend->calls->release(run->backend, &run->originals[i].region);
    }
}
