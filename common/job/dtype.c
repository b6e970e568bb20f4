#include "common/job/dtype.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

struct description {
    const char *name, *numpy_name, *c_name;
    size_t size;
    /* Floats narrower than f32: the layout, and the code of the largest finite value. */
    int fraction_bits, bias;
    unsigned largest;
};

static const struct description TYPES[DTYPE_COUNT] = {
    [DTYPE_I8] = {"i8", "int8", "int8_t", 1, 0, 0, 0},
    [DTYPE_I16] = {"i16", "int16", "int16_t", 2, 0, 0, 0},
    [DTYPE_I32] = {"i32", "int32", "int", 4, 0, 0, 0},
    [DTYPE_I64] = {"i64", "int64", "int64_t", 8, 0, 0, 0},
    [DTYPE_U8] = {"u8", "uint8", "uint8_t", 1, 0, 0, 0},
    [DTYPE_U16] = {"u16", "uint16", "uint16_t", 2, 0, 0, 0},
    [DTYPE_U32] = {"u32", "uint32", "unsigned", 4, 0, 0, 0},
    [DTYPE_U64] = {"u64", "uint64", "size_t", 8, 0, 0, 0},
    [DTYPE_BOOL] = {"bool", "bool", "bool", 1, 0, 0, 0},
    [DTYPE_F8E4M3] = {"f8e4m3", "float8_e4m3fn", "__nv_fp8_e4m3", 1, 3, 7, 0x7e},
    [DTYPE_F8E5M2] = {"f8e5m2", "float8_e5m2", "__nv_fp8_e5m2", 1, 2, 15, 0x7b},
    [DTYPE_F16] = {"f16", "float16", "half", 2, 10, 15, 0x7bff},
    [DTYPE_BF16] = {"bf16", "bfloat16", "__nv_bfloat16", 2, 7, 127, 0x7f7f},
    [DTYPE_F32] = {"f32", "float32", "float", 4, 0, 0, 0},
    [DTYPE_F64] = {"f64", "float64", "double", 8, 0, 0, 0},
};

const char *dtype_name(enum dtype type)
{
    return TYPES[type].name;
}

bool dtype_from_name(const char *name, enum dtype *out)
{
    for (int i = 0; name && i < DTYPE_COUNT; i++) {
        if (strcmp(name, TYPES[i].name) == 0 || strcmp(name, TYPES[i].numpy_name) == 0 ||
            strcmp(name, TYPES[i].c_name) == 0) {
            *out = (enum dtype)i;
            return true;
        }
    }
    return false;
}

size_t dtype_size(enum dtype type)
{
    return TYPES[type].size;
}

bool dtype_is_float(enum dtype type)
{
    return type >= DTYPE_F8E4M3;
}

/* Every machine that CUDA runs on is little-endian, so the low bytes come first. */
static uint64_t load_bits(enum dtype type, const void *element)
{
    uint64_t bits = 0;
    memcpy(&bits, element, TYPES[type].size);
    return bits;
}

static void store_bits(enum dtype type, uint64_t bits, void *element)
{
    memcpy(element, &bits, TYPES[type].size);
}

static uint64_t sign_bit(enum dtype type)
{
    return UINT64_C(1) << (8 * TYPES[type].size - 1);
}

static value_int lowest(enum dtype type)
{
    return type <= DTYPE_I64 ? -(value_int)sign_bit(type) : 0;
}

static value_int highest(enum dtype type)
{
    if (type == DTYPE_BOOL)
        return 1;
    return (value_int)sign_bit(type) * (type <= DTYPE_I64 ? 1 : 2) - 1;
}

static double widen(enum dtype type, uint64_t bits)
{
    const struct description *format = &TYPES[type];
    unsigned code = bits & (sign_bit(type) - 1), one = 1U << format->fraction_bits;
    int exponent = (int)(code >> format->fraction_bits);
    double magnitude;
    if (code > format->largest)
        magnitude = code == format->largest + 1 && type != DTYPE_F8E4M3 ? INFINITY : NAN;
    else if (exponent == 0)
        magnitude = ldexp(code, 1 - format->bias - format->fraction_bits);
    else
        magnitude =
            ldexp(one + (code & (one - 1)), exponent - format->bias - format->fraction_bits);
    return bits & sign_bit(type) ? -magnitude : magnitude;
}

/* The code of a magnitude, as if the exponent had no upper end. Rounds once, to nearest even. */
static uint64_t narrow_magnitude(const struct description *format, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + format->bias;
    uint64_t significand = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    int shift = 52 - format->fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (shift > 53)
        return 0;
    uint64_t half = UINT64_C(1) << (shift - 1), odd = significand >> shift & 1;
    uint64_t rounded = (significand + half - 1 + odd) >> shift;
    return exponent < 1 ? rounded : ((uint64_t)(exponent - 1) << format->fraction_bits) + rounded;
}

static uint64_t narrow(enum dtype type, double number)
{
    const struct description *format = &TYPES[type];
    if (isnan(number))
        return sign_bit(type) - 1;
    uint64_t code = narrow_magnitude(format, number);
    if (code > format->largest) /* e4m3 has no infinity */
        code = type == DTYPE_F8E4M3 ? format->largest : format->largest + 1;
    return signbit(number) ? code | sign_bit(type) : code;
}

double dtype_load(enum dtype type, const void *element)
{
    if (type == DTYPE_F32) {
        float number;
        memcpy(&number, element, sizeof number);
        return number;
    }
    if (type == DTYPE_F64) {
        double number;
        memcpy(&number, element, sizeof number);
        return number;
    }
    uint64_t bits = load_bits(type, element);
    if (dtype_is_float(type))
        return widen(type, bits);
    if (type <= DTYPE_I64)
        return (double)(int64_t)((bits ^ sign_bit(type)) - sign_bit(type));
    return (double)bits;
}

static value_int saturate(enum dtype type, double number)
{
    if (isnan(number))
        return 0;
    if (number <= (double)lowest(type))
        return lowest(type);
    if (number >= (double)highest(type))
        return highest(type);
    return (value_int)nearbyint(number);
}

void dtype_store(enum dtype type, double number, void *element)
{
    if (type == DTYPE_F32) {
        float single = (float)number;
        memcpy(element, &single, sizeof single);
    } else if (type == DTYPE_F64) {
        memcpy(element, &number, sizeof number);
    } else if (dtype_is_float(type)) {
        store_bits(type, narrow(type, number), element);
    } else {
        store_bits(type, (uint64_t)saturate(type, number), element);
    }
}

static bool overflows(enum dtype type, double number)
{
    if (type == DTYPE_F64 || !isfinite(number))
        return false;
    if (type == DTYPE_F32)
        return isinf((float)number);
    return narrow_magnitude(&TYPES[type], number) > TYPES[type].largest;
}

bool dtype_store_value(enum dtype type, const struct value *value, void *element, struct err *err)
{
    double number;
    value_int integer;
    if (dtype_is_float(type)) {
        if (value_as_double(value, &number) && !overflows(type, number)) {
            dtype_store(type, number, element);
            return true;
        }
    } else if (value_as_int(value, &integer) && integer >= lowest(type) &&
               integer <= highest(type)) {
        store_bits(type, (uint64_t)integer, element);
        return true;
    }
    struct buf text = {0};
    value_write(&text, value);
    err_set(err, ERR_INPUT, "the type %s cannot hold %.100s", dtype_name(type), buf_text(&text));
    buf_clear(&text);
    return false;
}
