#include "client/replay/gzip.h"

#include <assert.h>
#include <limits.h>
#include <string.h>
#include <zlib.h>

enum {
    WITH_GZIP_HEADER = 16
};

bool gzip_is_packed(const char *data, size_t len)
{
    return len >= 2 && !memcmp(data, "\x1f\x8b", 2);
}

bool gzip_unpack(const char *data, size_t len, size_t max_bytes, struct buf *out, struct err *err)
{
    assert(len <= UINT_MAX);
    z_stream stream = {.next_in = (Bytef *)data, .avail_in = (uInt)len};
    int status = inflateInit2(&stream, MAX_WBITS + WITH_GZIP_HEADER);
    while (status == Z_OK && out->len <= max_bytes) {
        Bytef chunk[1 << 16];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = inflate(&stream, Z_NO_FLUSH);
        buf_add(out, chunk, sizeof chunk - stream.avail_out);
        /* Zeros may pad a member. All else must be another, or rows would be lost in silence. */
        while (status == Z_STREAM_END && stream.avail_in && !*stream.next_in) {
            stream.next_in++;
            stream.avail_in--;
        }
        if (status == Z_STREAM_END && stream.avail_in)
            status = inflateReset(&stream);
    }
    bool ok = status == Z_STREAM_END && out->len <= max_bytes;
    if (out->len > max_bytes)
        err_set(err, ERR_INPUT, "the file unpacks to more than the limit of %zu bytes", max_bytes);
    else if (status == Z_BUF_ERROR)
        err_set(err, ERR_INPUT, "the gzip file is cut short");
    else if (!ok)
        err_set(err, ERR_INPUT, "the gzip file is damaged: %s",
                stream.msg ? stream.msg : zError(status));
    inflateEnd(&stream);
    return ok;
}
