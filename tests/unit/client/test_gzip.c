#include <criterion/criterion.h>
#include <string.h>
#include <zlib.h>

#include "client/replay/gzip.h"

Test(gzip, unpacks_up_to_the_limit_and_no_further)
{
    static Bytef zeros[1 << 20], packed[1 << 12];
    z_stream stream = {
        .next_in = zeros, .avail_in = sizeof zeros, .next_out = packed, .avail_out = sizeof packed};
    deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    cr_assert_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    const size_t limits[] = {sizeof zeros, sizeof zeros - 1, 1};
    for (size_t i = 0; i < 3; i++) {
        struct buf out = {0};
        struct err err;
        bool ok = gzip_unpack((char *)packed, stream.total_out, limits[i], &out, &err);
        cr_assert_eq(ok, i == 0);
        cr_assert(ok ? out.len == sizeof zeros : strstr(err.msg, "more than the limit") != NULL);
        cr_assert_leq(out.len, limits[i] + (1 << 16));
        buf_clear(&out);
    }
    deflateEnd(&stream);
}

Test(gzip, drops_nothing_that_follows_a_member)
{
#define MEMBER "\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b\x04\0\x43\xbe\xb7\xe8\x01\0\0\0" /* of "a" */
#define BYTES(text) text, sizeof(text) - 1
    static const struct {
        const char *data;
        size_t len;
        const char *text, *error;
    } CASES[] = {{BYTES(MEMBER "\0\0\0" MEMBER "\0"), "aa", NULL},
                 {BYTES(MEMBER "\x1f"), NULL, "cut short"},
                 {BYTES(MEMBER "64,0.5\n"), NULL, "damaged"}};
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        struct buf out = {0};
        struct err err;
        bool ok = gzip_unpack(CASES[i].data, CASES[i].len, 100, &out, &err);
        cr_assert_eq(ok, !CASES[i].error);
        cr_assert(ok ? !strcmp(out.data, CASES[i].text) : strstr(err.msg, CASES[i].error) != NULL);
        buf_clear(&out);
    }
}
