#include <criterion/criterion.h>
#include <math.h>

#include "common/base/mem.h"
#include "common/job/device.h"
#include "common/job/dtype.h"
#include "common/job/outcome.h"

static uint64_t bits_of(enum dtype type, double number)
{
    uint64_t bits = 0;
    dtype_store(type, number, &bits);
    return bits;
}

Test(dtype, narrow_floats_have_the_published_codes)
{
    cr_expect_eq(bits_of(DTYPE_F16, 1), 0x3c00);
    cr_expect_eq(bits_of(DTYPE_F16, -65504), 0xfbff);
    cr_expect_eq(bits_of(DTYPE_F16, 65520), 0x7c00);
    cr_expect_eq(bits_of(DTYPE_F16, 0x1p-24), 1);
    cr_expect_eq(bits_of(DTYPE_F16, 1e-300), 0);
    cr_expect_eq(bits_of(DTYPE_BF16, 3.140625), 0x4049);
    cr_expect_eq(bits_of(DTYPE_F8E4M3, 448), 0x7e);
    cr_expect_eq(bits_of(DTYPE_F8E4M3, INFINITY), 0x7e);
    cr_expect_eq(bits_of(DTYPE_F8E4M3, NAN), 0x7f);
    cr_expect_eq(bits_of(DTYPE_F8E5M2, 57344), 0x7b);
    cr_expect_eq(bits_of(DTYPE_F8E5M2, -INFINITY), 0xfc);
}

Test(dtype, every_narrow_float_reads_back_and_halves_round_to_even)
{
    static const enum dtype TYPES[] = {DTYPE_F8E4M3, DTYPE_F8E5M2, DTYPE_F16, DTYPE_BF16};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        uint64_t code = 0, next = 1, wrong = 0;
        for (; isfinite(dtype_load(TYPES[i], &next)); code++, next++) {
            double low = dtype_load(TYPES[i], &code),
                   middle = (low + dtype_load(TYPES[i], &next)) / 2;
            wrong += bits_of(TYPES[i], low) != code;
            wrong += bits_of(TYPES[i], middle) != code + code % 2;
            wrong += bits_of(TYPES[i], nextafter(middle, 0)) != code;
            wrong += bits_of(TYPES[i], nextafter(middle, INFINITY)) != next;
        }
        cr_expect(code > 100 && wrong == 0, "%s", dtype_name(TYPES[i]));
    }
}

Test(dtype, integers_saturate)
{
    cr_expect_eq(bits_of(DTYPE_I8, -1000), 0x80);
    cr_expect_eq(bits_of(DTYPE_U8, 2.5), 2);
    cr_expect_eq(bits_of(DTYPE_U16, -1), 0);
    cr_expect_eq(bits_of(DTYPE_I64, 1e30), INT64_MAX);
    cr_expect_eq(bits_of(DTYPE_U64, 1e30), UINT64_MAX);
    cr_expect_eq(bits_of(DTYPE_I32, NAN), 0);
    cr_expect_eq(dtype_load(DTYPE_I16, &(int16_t){-3}), -3);
}

Test(dtype, values_are_stored_exactly_or_refused)
{
    struct err err;
    uint64_t bits = 0;
    struct value large = value_of_int(UINT64_MAX - 1), half = value_of_float(0.5);
    cr_expect(dtype_store_value(DTYPE_U64, &large, &bits, &err) && bits == UINT64_MAX - 1);
    cr_expect_not(dtype_store_value(DTYPE_I64, &large, &bits, &err));
    cr_expect_not(dtype_store_value(DTYPE_F16, &large, &bits, &err));
    cr_expect_not(dtype_store_value(DTYPE_I32, &half, &bits, &err));
    cr_expect_str_eq(err.msg, "the type i32 cannot hold 0.5");
}

Test(outcome, names_read_back)
{
    enum outcome found;
    for (enum outcome outcome = OUTCOME_OK; outcome < OUTCOME_COUNT; outcome++)
        cr_expect(outcome_from_name(outcome_name(outcome), &found) && found == outcome);
    cr_expect_not(outcome_from_name(NULL, &found));
}

Test(device, reads_back_and_keeps_nominal_values_for_absent_members)
{
    struct device device = {.name = "Host", .sm_count = 3, .mps = true}, copy;
    cJSON *json = device_to_json(&device);
    cJSON_DeleteItemFromObject(json, "warp_size");
    device_from_json(json, &copy);
    cr_expect_str_eq(copy.name, "Host");
    cr_expect(copy.sm_count == 3 && copy.mps && !copy.gpu && copy.warp_size == 32);
    cJSON_Delete(json);
}
