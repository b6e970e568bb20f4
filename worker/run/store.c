#include "worker/run/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/job/fill.h"
#include "common/policy/sampling.h"
#include "worker/host/memory.h"
#include "worker/run/buffers.h"

/* The share of free memory that one job may plan on. The rest is for contexts and scratch. */
static const double usable_share = 0.75;

static int64_t reserve(size_t *total, const struct buffer *buffer)
{
    size_t offset = round_up(*total, BUFFER_ALIGNMENT) + buffer_skew(buffer->argument);
    *total = offset + buffer->bytes;
    return (int64_t)offset;
}

static bool needs_pristine(const struct argument *argument, bool roomy)
{
    enum fill_kind kind = argument->fill.kind;
    if (argument->role == ROLE_IN || !expr_is_constant(argument->count))
        return false;
    /* Making random numbers again is slower than a copy on the device, but quicker than upload. */
    return kind == FILL_EXPR || kind == FILL_FILE || (roomy && fill_is_random(&argument->fill));
}

static bool needs_expected(const struct job *job, const struct argument *argument)
{
    if (job->reference.kind == REFERENCE_FILES)
        return argument->expected.kind != FILL_NONE;
    return job->reference.kind != REFERENCE_NONE && argument_is_output(argument);
}

/* Returns the size of the packed region. */
static size_t lay_out(struct run_state *run, bool roomy)
{
    size_t total = 0;
    for (size_t i = 0; i < run->job->argument_count; i++) {
        const struct buffer *buffer = &run->buffers[i];
        struct kept *kept = &run->store.kept[i];
        *kept = (struct kept){.input = -1, .pristine = -1, .expected = -1};
        if (!buffer->argument)
            continue;
        if (needs_pristine(buffer->argument, roomy))
            kept->pristine = reserve(&total, buffer);
        if (needs_expected(run->job, buffer->argument))
            kept->expected = reserve(&total, buffer);
    }
    return total;
}

bool store_create(struct run_state *run)
{
    struct backend *backend = run->backend;
    struct store *store = &run->store;
    size_t free_bytes, buffer_bytes = 0;
    if (!backend->calls->free_bytes(backend, &free_bytes, &run->failure))
        return false;
    for (size_t i = 0; i < run->job->argument_count; i++)
        buffer_bytes += run->buffers[i].bytes;
    size_t room = (size_t)(usable_share * (double)free_bytes), packed = lay_out(run, true);
    if (buffer_bytes + packed > room)
        packed = lay_out(run, false);
    store->flush_bytes = sampling_flush_bytes(run->job);
    (void)snprintf(store->id, sizeof store->id, "%d-%.6f", (int)getpid(), clock_unix_s());
    if (buffer_bytes + packed > room && packed > store->flush_bytes && !backend->is_host) {
        if (!host_region_allocate(round_up(packed, host_page_bytes()), true, &store->spilled,
                                  &run->failure))
            return failure_blame_machine(&run->failure);
        packed = 0;
    }
    /* Never empty, so that a kept buffer of no elements has an address too. */
    size_t bytes = packed > store->flush_bytes ? packed : store->flush_bytes + !store->flush_bytes;
    return backend->calls->allocate(backend, round_up(bytes, backend->granule), true,
                                    &store->on_device, &run->failure) ||
           failure_blame_machine(&run->failure);
}

static bool copy(struct run_state *run, const struct buffer *buffer, size_t offset, bool saving)
{
    struct backend *backend = run->backend;
    if (!run->store.spilled.bytes) {
        word kept = run->store.on_device.address + offset;
        return buffer_copy(run, saving ? kept : buffer->address, saving ? buffer->address : kept,
                           buffer->bytes);
    }
    for (size_t done = 0; done < buffer->bytes; done += STORE_PIECE_BYTES) {
        size_t bytes = piece_bytes(buffer->bytes - done, STORE_PIECE_BYTES);
        void *kept = (void *)(run->store.spilled.address + offset + done);
        word live = buffer->address + done;
        if (!run_phase(run, PHASE_WORK) ||
            !(saving ? backend->calls->download(backend, kept, live, bytes, &run->failure)
                     : backend->calls->upload(backend, live, kept, bytes, &run->failure)))
            return false;
    }
    return true;
}

bool store_save(struct run_state *run, const struct buffer *buffer, int64_t offset)
{
    return copy(run, buffer, (size_t)offset, true);
}

bool store_restore(struct run_state *run, const struct buffer *buffer, int64_t offset)
{
    return copy(run, buffer, (size_t)offset, false);
}

static void describe_region(cJSON *shared, const char *name, const struct region *region, int fd,
                            struct fd_list *fds)
{
    cJSON *entry = json_set(shared, name, cJSON_CreateObject());
    json_set_integer(entry, "fd", (int64_t)fds->count);
    json_set_integer(entry, "bytes", (int64_t)region->bytes);
    fds->fds[fds->count++] = fd;
}

cJSON *store_share(struct run_state *run, struct fd_list *fds)
{
    struct store *store = &run->store;
    cJSON *shared = cJSON_CreateObject();
    int fd;
    if (!run->backend->calls->share(run->backend, &store->on_device, &fd, &run->failure))
        goto failed;
    describe_region(shared, "on_device", &store->on_device, fd, fds);
    if (store->spilled.bytes) {
        if (!host_region_share(&store->spilled, &fd, &run->failure))
            goto failed;
        describe_region(shared, "spilled", &store->spilled, fd, fds);
    }
    json_set_string(shared, "id", store->id);
    cJSON *list = json_set(shared, "kept", cJSON_CreateArray());
    for (size_t i = 0; i < run->job->argument_count; i++) {
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(list, entry);
        json_set_integer(entry, "input", store->kept[i].input);
        json_set_integer(entry, "pristine", store->kept[i].pristine);
        json_set_integer(entry, "expected", store->kept[i].expected);
        json_set_number(entry, "magnitude", store->kept[i].magnitude);
        char checksum[17];
        (void)snprintf(checksum, sizeof checksum, "%llx", store->kept[i].passed);
        json_set_string(entry, "checksum", checksum);
    }
    return shared;
failed:
    cJSON_Delete(shared);
    return NULL;
}

static bool attach_region(struct run_state *run, const cJSON *entry, const struct fd_list *fds,
                          struct region *out)
{
    size_t bytes = (size_t)json_integer(entry, "bytes", 0);
    int fd;
    if (!run_descriptor(run, fds, json_integer(entry, "fd", -1), &fd))
        return false;
    if (out == &run->store.spilled)
        return host_region_import(fd, bytes, out, &run->failure);
    return run->backend->calls->import(run->backend, fd, bytes, out, &run->failure);
}

bool store_attach(struct run_state *run, const cJSON *shared, const struct fd_list *fds)
{
    struct store *store = &run->store;
    const cJSON *list = json_get(shared, "kept"), *spilled = json_get(shared, "spilled"), *entry;
    if (!cJSON_IsArray(list) || (size_t)cJSON_GetArraySize(list) != run->job->argument_count)
        return err_set(&run->failure.err, ERR_MACHINE, "the request lacks this job's inputs");
    struct kept *kept = store->kept;
    cJSON_ArrayForEach (entry, list)
        *kept++ = (struct kept){.input = json_integer(entry, "input", -1),
                                .pristine = json_integer(entry, "pristine", -1),
                                .expected = json_integer(entry, "expected", -1),
                                .magnitude = json_number(entry, "magnitude", 0),
                                .passed = strtoull(json_string(entry, "checksum", ""), NULL, 16)};
    store->flush_bytes = sampling_flush_bytes(run->job);
    (void)snprintf(store->id, sizeof store->id, "%s", json_string(shared, "id", ""));
    return attach_region(run, json_get(shared, "on_device"), fds, &store->on_device) &&
           (!spilled || attach_region(run, spilled, fds, &store->spilled));
}

bool store_stage(struct run_state *run, size_t offset, size_t bytes, word *address)
{
    struct backend *backend = run->backend;
    if (!run->store.spilled.bytes) {
        *address = run->store.on_device.address + offset;
        return true;
    }
    size_t staging_bytes = round_up(STORE_PIECE_BYTES + BUFFER_ALIGNMENT, backend->granule);
    if (!run->staging.bytes &&
        !backend->calls->allocate(backend, staging_bytes, false, &run->staging, &run->failure))
        return failure_blame_machine(&run->failure);
    *address = run->staging.address + offset % BUFFER_ALIGNMENT;
    const void *data = (const void *)(run->store.spilled.address + offset);
    return backend->calls->upload(backend, *address, data, bytes, &run->failure);
}

bool store_flush_cache(struct run_state *run)
{
    /* Reading leaves clean lines, so that the candidate does not pay for writing ours back. */
    struct task task = {.kind = TASK_READ,
                        .format = {.bytes = 1},
                        .target = run->store.on_device.address,
                        .bytes = run->store.flush_bytes};
    return run_submit(run, &task);
}

bool store_download(struct run_state *run, size_t offset, size_t bytes, void *out)
{
    struct backend *backend = run->backend;
    if (!run->store.spilled.bytes)
        return backend->calls->download(backend, out, run->store.on_device.address + offset, bytes,
                                        &run->failure);
    memcpy(out, (const void *)(run->store.spilled.address + offset), bytes);
    return true;
}

void store_release(struct run_state *run)
{
    run->backend->calls->release(run->backend, &run->store.on_device);
    run->backend->calls->release(run->backend, &run->staging);
    host_region_release(&run->store.spilled);
    run->store.id[0] = '\0';
}
