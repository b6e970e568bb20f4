#include <criterion/criterion.h>
#include <math.h>

#include "common/base/hash.h"
#include "common/base/rng.h"
#include "common/base/stats.h"

static struct digest digest_of_fields(const char *first, const char *second)
{
    struct hasher hasher;
    hasher_init(&hasher);
    hasher_field(&hasher, first);
    hasher_field(&hasher, second);
    return hasher_finish(&hasher);
}

Test(hash, is_sha256_with_separate_fields)
{
    struct digest abc = digest_of("abc", 3);
    struct digest left = digest_of_fields("ab", "c"), right = digest_of_fields("a", "bc");
    cr_expect_str_eq(abc.hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    cr_expect_str_neq(left.hex, right.hex);
    cr_expect(digest_is_valid(abc.hex));
    cr_expect_not(digest_is_valid(abc.hex + 1));
}

Test(hash, base64)
{
    struct buf text = {0}, bytes = {0};
    base64_append(&text, "fo\0b", 4);
    cr_expect_str_eq(text.data, "Zm8AYg==");
    cr_expect(base64_read(text.data, &bytes));
    cr_expect_not(base64_read("Zm8*", &bytes) || base64_read("Zm8AY", &bytes));
    cr_assert_eq(bytes.len, 4);
    cr_expect_arr_eq(bytes.data, "fo\0b", 4);
    buf_clear(&text);
    buf_clear(&bytes);
}

Test(rng, is_splitmix64_with_the_stated_distributions)
{
    struct rng rng = {0};
    cr_expect_eq(rng_next(&rng), 0xE220A8397B1DCDAFU);
    const int draws = 20000;
    double unit = 0, low = 0;
    for (int i = 0; i < draws; i++) {
        unit += rng_unit(&rng);
        low += rng_below(&rng, 3ULL << 62) < 1ULL << 62; /* a plain remainder would give a half */
    }
    cr_expect_float_eq(unit / draws, 0.5, 0.01);
    cr_expect_float_eq(low / draws, 1.0 / 3, 0.02);
}

Test(stats, quantiles_interpolate)
{
    double samples[] = {4, 1, 100, 2};
    cr_expect_eq(stats_median(samples, 4), 3);
    cr_expect_eq(stats_quantile(samples, 4, 0.25), 1.75);
    cr_expect_eq(stats_quantile(samples, 4, 1), 100);
    cr_expect_eq(stats_median(samples, 1), 1);
}
