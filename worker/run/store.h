/*
 * What `prepare` leaves for every later worker: the inputs, the first contents of written buffers
 * and the reference's outputs. The last two kinds are packed into one region, which is also what
 * is read to flush the cache. Where the device has no room for them they spill to host memory.
 */
#ifndef ISOTUNE_STORE_H
#define ISOTUNE_STORE_H

#include "common/base/channel.h"
#include "worker/run/backend.h"

struct run_state;

enum {
    STORE_PIECE_BYTES = 32 << 20
};

/* What the store has for one argument. A place or an offset is -1 where it has no such thing. */
struct kept {
    int64_t input;              /* the place of an input's descriptor */
    int64_t pristine, expected; /* offsets in the packed region */
    double magnitude;           /* of the expected values */
    word passed; /* the checksum of the expected values or of the last output that passed; or 0 */
};

struct store {
    char id[48]; /* tells one `prepare` from another; empty while there is no store */
    struct kept kept[JOB_MAX_ARGUMENTS];
    struct region on_device, spilled; /* either may be absent */
    size_t flush_bytes;
};

/* Lays out and allocates a store for `run->buffers`, of which only the sizes need be known. */
bool store_create(struct run_state *run);
/* Copies a buffer to or from its place in the packed region. */
bool store_save(struct run_state *run, const struct buffer *buffer, int64_t offset);
bool store_restore(struct run_state *run, const struct buffer *buffer, int64_t offset);
/* Appends descriptors to `fds`. Returns the result's `shared` member, or NULL. */
cJSON *store_share(struct run_state *run, struct fd_list *fds);
/* Maps what store_share described. */
bool store_attach(struct run_state *run, const cJSON *shared, const struct fd_list *fds);
/* Makes `bytes` (at most STORE_PIECE_BYTES, if spilled) readable by a task, at `*address`. */
bool store_stage(struct run_state *run, size_t offset, size_t bytes, word *address);
bool store_download(struct run_state *run, size_t offset, size_t bytes, void *out);
bool store_flush_cache(struct run_state *run);
void store_release(struct run_state *run);

#endif
