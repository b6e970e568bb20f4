/*
 * What `prepare` leaves for every later worker: the inputs, the first contents of written buffers
 * and the reference's outputs. The last two kinds are packed into one region, which is also what
 * is read to flush the cache. Where the device has no room for them they spill to host memory.
 */
#ifndef ISOTUNE_STORE_H
#define ISOTUNE_STORE_H

#include "common/base/channel.h"
#include "worker/run/backend.h"

struct rig;

enum {
    STORE_PIECE_BYTES = 32 << 20
};

/* Each integer is -1 where the argument has no such thing. */
struct kept {
    int64_t input;              /* its descriptor's place */
    int64_t pristine, expected; /* offsets in the packed region */
    double magnitude;           /* of the expected values */
    word passed; /* the checksum of those, or of the last contents that matched them; or 0 */
};

struct store {
    char id[48]; /* tells one `prepare` from another; empty while there is no store */
    struct kept kept[JOB_MAX_ARGUMENTS];
    struct region on_device, spilled; /* either may be absent */
    size_t flush_bytes;
};

/* Lays out and allocates a store for `rig->buffers`, of which only the sizes need be known. */
bool store_create(struct rig *rig);
/* Copies a buffer to or from its place in the packed region. */
bool store_save(struct rig *rig, const struct buffer *buffer, int64_t offset);
bool store_restore(struct rig *rig, const struct buffer *buffer, int64_t offset);
/* Appends descriptors to `fds`. Returns the result's `shared` member, or NULL. */
cJSON *store_share(struct rig *rig, struct fd_list *fds);
/* Maps what store_share described. */
bool store_attach(struct rig *rig, const cJSON *shared, const struct fd_list *fds);
/* Makes `bytes` (at most STORE_PIECE_BYTES, if spilled) readable by a task, at `*address`. */
bool store_stage(struct rig *rig, size_t offset, size_t bytes, word *address);
bool store_flush_cache(struct rig *rig);
void store_release(struct rig *rig);

#endif
