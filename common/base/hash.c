#include "common/base/hash.h"

#include <endian.h>
#include <nettle/base16.h>
#include <nettle/base64.h>
#include <stdint.h>
#include <string.h>

void hasher_init(struct hasher *hasher)
{
    sha256_init(&hasher->state);
}

void hasher_add(struct hasher *hasher, const void *data, size_t len)
{
    if (len)
        sha256_update(&hasher->state, len, data);
}

void hasher_field(struct hasher *hasher, const char *text)
{
    size_t len = text ? strlen(text) : 0;
    uint64_t prefix = htole64(text ? len : UINT64_MAX);
    hasher_add(hasher, &prefix, sizeof prefix);
    hasher_add(hasher, text, len);
}

struct digest hasher_finish(struct hasher *hasher)
{
    uint8_t bytes[SHA256_DIGEST_SIZE];
    struct digest digest = {{0}};
    sha256_digest(&hasher->state, sizeof bytes, bytes);
    base16_encode_update(digest.hex, sizeof bytes, bytes);
    return digest;
}

struct digest digest_of(const void *data, size_t len)
{
    struct hasher hasher;
    hasher_init(&hasher);
    hasher_add(&hasher, data, len);
    return hasher_finish(&hasher);
}

bool digest_is_valid(const char *hex)
{
    const size_t digits = 2 * SHA256_DIGEST_SIZE;
    return hex && strspn(hex, "0123456789abcdef") == digits && hex[digits] == '\0';
}

void base64_append(struct buf *out, const void *data, size_t len)
{
    size_t encoded = BASE64_ENCODE_RAW_LENGTH(len);
    char *end = buf_reserve(out, encoded);
    if (len)
        base64_encode_raw(end, len, data);
    buf_commit(out, encoded);
}

bool base64_read(const char *text, struct buf *out)
{
    struct base64_decode_ctx state;
    size_t len = strlen(text), decoded = BASE64_DECODE_LENGTH(len);
    uint8_t *end = (uint8_t *)buf_reserve(out, decoded);
    base64_decode_init(&state);
    bool ok = base64_decode_update(&state, &decoded, end, len, text) && base64_decode_final(&state);
    buf_commit(out, ok ? decoded : 0);
    return ok;
}
