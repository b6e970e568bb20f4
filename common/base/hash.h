/* SHA-256 digests as lower-case hex, and base64. */
#ifndef ISOTUNE_HASH_H
#define ISOTUNE_HASH_H

#include <nettle/sha2.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/base/buf.h"

struct digest {
    char hex[65];
};

struct hasher {
    struct sha256_ctx state;
};

void hasher_init(struct hasher *hasher);
void hasher_add(struct hasher *hasher, const void *data, size_t len);
/* Adds the text with its length, so that neighbouring fields cannot run together. */
void hasher_field(struct hasher *hasher, const char *text);
struct digest hasher_finish(struct hasher *hasher);
struct digest digest_of(const void *data, size_t len);
bool digest_is_valid(const char *hex);

void base64_append(struct buf *out, const void *data, size_t len);
/* False if `text` is not base64. */
bool base64_read(const char *text, struct buf *out);

#endif
