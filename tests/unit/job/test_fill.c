#include <criterion/criterion.h>

#include "common/base/rng.h"
#include "common/job/fill.h"

enum {
    COUNT = 40000
};

static void generate(const char *name, enum dtype type, struct fill fill, size_t first,
                     size_t count, void *out)
{
    struct argument argument = {.name = (char *)name, .type = type, .fill = fill};
    struct filler filler;
    struct err err;
    cr_assert(filler_open(&filler, &argument, &argument.fill, first + count, ".", &err));
    cr_assert(filler_read(&filler, first, count, out, &err));
    filler_close(&filler);
}

Test(fill, portable_floats_agree_with_the_hosts)
{
    struct rng rng = {1};
    for (enum dtype type = DTYPE_F8E4M3; type <= DTYPE_F64; type++) {
        struct element_format format = fill_format(type);
        size_t mismatches = 0;
        for (word i = 0; i < 1 << 16; i++) {
            word bits = (format.bytes > 2 ? rng_next(&rng) : i) & ~0ULL >> (64 - 8 * format.bytes);
            double number = dtype_load(type, &bits), own = element_decode_float(format, bits);
            mismatches += isnan(number) ? !isnan(own) : own != number;
            if (!isfinite(number))
                continue;
            /* Multiples of 1/64 give exact ties in the narrow types. */
            double near = number * (double)(32 + rng_below(&rng, 33)) * 0x1p-6;
            word stored = 0;
            if (!isfinite(near))
                continue;
            dtype_store(type, near, &stored);
            mismatches += element_encode_float(format, number) != bits;
            mismatches += element_encode_float(format, near) != stored;
        }
        cr_expect_eq(mismatches, 0, "%s", dtype_name(type));
    }
    cr_expect_eq(element_encode_float(fill_format(DTYPE_F16), -1e9), 0xfbff);
}

Test(fill, normal_numbers_have_mean_zero_and_variance_one)
{
    static float numbers[COUNT];
    generate("x", DTYPE_F32, (struct fill){.kind = FILL_NORMAL}, 0, COUNT, numbers);
    double sum = 0, squares = 0, neighbours = 0;
    for (size_t i = 0; i < COUNT; i++) {
        sum += numbers[i];
        squares += numbers[i] * numbers[i];
        neighbours += numbers[i] * numbers[(i + 1) % COUNT];
    }
    cr_expect_float_eq(sum / COUNT, 0, 0.02);
    cr_expect_float_eq(squares / COUNT, 1, 0.03);
    cr_expect_float_eq(neighbours / COUNT, 0, 0.02);
}

Test(fill, data_depend_only_on_name_and_index)
{
    struct fill fill = {.kind = FILL_UNIFORM, .low = -1, .high = 1};
    double whole[8], part[3], other[8];
    generate("ab", DTYPE_F64, fill, 0, 8, whole);
    generate("ab", DTYPE_F64, fill, 5, 3, part);
    generate("ba", DTYPE_F64, fill, 0, 8, other);
    cr_expect_arr_eq(part, whole + 5, sizeof part);
    cr_expect_arr_neq(other, whole, sizeof other);
}

Test(fill, uniform_integers_include_both_ends)
{
    static int8_t numbers[COUNT];
    size_t seen[256] = {0};
    generate("x", DTYPE_I8, (struct fill){.kind = FILL_UNIFORM, .low = -2, .high = 1}, 0, COUNT,
             numbers);
    for (size_t i = 0; i < COUNT; i++)
        seen[numbers[i] + 128]++;
    for (int number = -128; number < 128; number++)
        cr_expect_float_eq((double)seen[number + 128] / COUNT,
                           number >= -2 && number <= 1 ? 0.25 : 0, 0.01);
}

Test(fill, wide_integers_saturate)
{
    cr_expect_eq(element_encode_integer(fill_format(DTYPE_U64), 0x1p64), UINT64_MAX);
    cr_expect_eq(element_encode_integer(fill_format(DTYPE_I64), 0x1p63), INT64_MAX);
    cr_expect_eq((int64_t)element_encode_integer(fill_format(DTYPE_I64), -0x1p64), INT64_MIN);
    cr_expect_eq(element_encode_integer(fill_format(DTYPE_U8), -1), 0);
}
