#include "common/expr/operator.h"

#include <math.h>
#include <string.h>

__extension__ typedef unsigned __int128 wide_unsigned;

const char *operator_symbol(enum op op)
{
    static const char *const symbols[] = {
        [OP_ADD] = "+",           [OP_SUBTRACT] = "-", [OP_MULTIPLY] = "*", [OP_DIVIDE] = "/",
        [OP_FLOOR_DIVIDE] = "//", [OP_MODULO] = "%",   [OP_POWER] = "**",   [OP_SHIFT_LEFT] = "<<",
        [OP_SHIFT_RIGHT] = ">>",  [OP_BIT_AND] = "&",  [OP_BIT_XOR] = "^",  [OP_BIT_OR] = "|",
        [OP_NEGATE] = "-",        [OP_PLUS] = "+",     [OP_INVERT] = "~",   [OP_NOT] = "not",
    };
    return symbols[op];
}

static bool integer_overflow(struct evaluation *evaluation)
{
    return EVALUATION_FAIL(evaluation, "integer overflow (the limit is 64 bits)");
}

static bool division_by_zero(struct evaluation *evaluation)
{
    return EVALUATION_FAIL(evaluation, "division by zero");
}

static bool fits(value_int integer)
{
    return integer >= INT64_MIN && integer <= UINT64_MAX;
}

bool operator_integer_result(struct evaluation *evaluation, value_int result, struct value *out)
{
    if (!fits(result))
        return integer_overflow(evaluation);
    *out = value_of_int(result);
    return true;
}

bool operator_float_result(struct evaluation *evaluation, double result, bool finite_operands,
                           struct value *out)
{
    if (finite_operands && isinf(result))
        return EVALUATION_FAIL(evaluation, "float overflow");
    *out = value_of_float(result);
    return true;
}

value_int operator_floor_modulo(value_int a, value_int b)
{
    value_int rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Rounds once, where dividing two converted integers would round three times. */
static double exact_quotient(value_int a, value_int b)
{
    uint64_t top = (uint64_t)(a < 0 ? -a : a), bottom = (uint64_t)(b < 0 ? -b : b);
    int shift = top ? 64 + __builtin_clzll(top) : 0;
    wide_unsigned scaled = (wide_unsigned)top << shift;
    double size = ldexp((double)(scaled / bottom | (scaled % bottom != 0)), -shift);
    return (a < 0) != (b < 0) ? -size : size;
}

static bool integer_power(struct evaluation *evaluation, value_int base, value_int exponent,
                          struct value *out)
{
    value_int result = 1;
    if (base >= -1 && base <= 1 && exponent > 2)
        exponent = 2 - exponent % 2;
    for (; exponent > 0; exponent--)
        if (!fits(result) || __builtin_mul_overflow(result, base, &result))
            return integer_overflow(evaluation);
    return operator_integer_result(evaluation, result, out);
}

static bool integer_shift(struct evaluation *evaluation, enum op op, value_int a, value_int count,
                          struct value *out)
{
    if (count < 0)
        return EVALUATION_FAIL(evaluation, "negative shift count");
    int bits = count > 64 ? 64 : (int)count;
    if (op == OP_SHIFT_RIGHT)
        return operator_integer_result(evaluation, a >> bits, out);
    if (__builtin_mul_overflow(a, (value_int)1 << bits, &a))
        return integer_overflow(evaluation);
    return operator_integer_result(evaluation, a, out);
}

static bool integer_binary(struct evaluation *evaluation, enum op op, value_int a, value_int b,
                           struct value *out)
{
    if (b == 0 && (op == OP_DIVIDE || op == OP_FLOOR_DIVIDE || op == OP_MODULO))
        return division_by_zero(evaluation);
    switch (op) {
    case OP_ADD:
        return operator_integer_result(evaluation, a + b, out);
    case OP_SUBTRACT:
        return operator_integer_result(evaluation, a - b, out);
    case OP_MULTIPLY:
        return __builtin_mul_overflow(a, b, &a) ? integer_overflow(evaluation)
                                                : operator_integer_result(evaluation, a, out);
    case OP_DIVIDE:
        return operator_float_result(evaluation, exact_quotient(a, b), true, out);
    case OP_FLOOR_DIVIDE:
        return operator_integer_result(evaluation, (a - operator_floor_modulo(a, b)) / b, out);
    case OP_MODULO:
        return operator_integer_result(evaluation, operator_floor_modulo(a, b), out);
    case OP_POWER:
        return integer_power(evaluation, a, b, out);
    case OP_BIT_AND:
        return operator_integer_result(evaluation, a & b, out);
    case OP_BIT_XOR:
        return operator_integer_result(evaluation, a ^ b, out);
    case OP_BIT_OR:
        return operator_integer_result(evaluation, a | b, out);
    default:
        return integer_shift(evaluation, op, a, b, out);
    }
}

static double float_modulo(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Not floor(a / b), which disagrees with the remainder when the quotient rounds up to a whole. */
static double float_floor_divide(double a, double b)
{
    double rest = fmod(a, b);
    double nearly_whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (nearly_whole == 0)
        return copysign(0, a / b);
    return floor(nearly_whole) + (nearly_whole - floor(nearly_whole) > 0.5);
}

static double float_arithmetic(enum op op, double a, double b)
{
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return a / b;
    case OP_FLOOR_DIVIDE:
        return float_floor_divide(a, b);
    case OP_MODULO:
        return float_modulo(a, b);
    default:
        return pow(a, b);
    }
}

static bool float_binary(struct evaluation *evaluation, enum op op, double a, double b,
                         struct value *out)
{
    bool finite = isfinite(a) && isfinite(b);
    if (op == OP_POWER ? finite && a == 0 && b < 0 : op >= OP_DIVIDE && b == 0)
        return division_by_zero(evaluation);
    if (op == OP_POWER && finite && a < 0 && b != floor(b))
        return EVALUATION_FAIL(evaluation, "a fractional power of a negative number");
    return operator_float_result(evaluation, float_arithmetic(op, a, b), finite, out);
}

static bool is_sequence(const struct value *value)
{
    return value->kind == VALUE_STRING || value->kind == VALUE_LIST;
}

/* `times` copies of `head`, then `tail`. */
static bool join_strings(struct evaluation *evaluation, const char *head, value_int times,
                         const char *tail, struct value *out)
{
    size_t head_len, tail_len;
    if (!evaluation_read(evaluation, head, &head_len) ||
        !evaluation_read(evaluation, tail, &tail_len) ||
        !evaluation_new_string(evaluation, head_len * times + tail_len, out))
        return false;
    char *end = out->string;
    for (; head_len > 0 && times > 0; times--)
        end = mempcpy(end, head, head_len);
    memcpy(end, tail, tail_len + 1);
    return true;
}

/* `times` copies of `head`, then `tail`, if any. */
static bool join(struct evaluation *evaluation, const struct value *head, value_int times,
                 const struct value *tail, struct value *out)
{
    times = times < 0 ? 0 : times;
    if (head->kind == VALUE_STRING)
        return join_strings(evaluation, head->string, times, tail ? tail->string : "", out);
    value_int repeated = head->count * times;
    if (!evaluation_new_list(evaluation, repeated + (tail ? tail->count : 0), out))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        const struct value *item =
            tail && i >= repeated ? &tail->items[i - repeated] : &head->items[i % head->count];
        if (!evaluation_copy(evaluation, item, &out->items[i])) {
            value_clear(out);
            return false;
        }
    }
    return true;
}

bool operator_binary(struct evaluation *evaluation, enum op op, const struct value *a,
                     const struct value *b, struct value *out)
{
    double x, y;
    if (value_is_integer(a) && value_is_integer(b) && !(op == OP_POWER && b->integer < 0)) {
        if (!integer_binary(evaluation, op, a->integer, b->integer, out))
            return false;
        if (op >= OP_BIT_AND && a->kind == VALUE_BOOL && b->kind == VALUE_BOOL)
            out->kind = VALUE_BOOL;
        return true;
    }
    if (op <= OP_POWER && value_as_double(a, &x) && value_as_double(b, &y))
        return float_binary(evaluation, op, x, y, out);
    if (op == OP_ADD && is_sequence(a) && a->kind == b->kind)
        return join(evaluation, a, 1, b, out);
    if (op == OP_MULTIPLY && is_sequence(a) && value_is_integer(b))
        return join(evaluation, a, b->integer, NULL, out);
    if (op == OP_MULTIPLY && value_is_integer(a) && is_sequence(b))
        return join(evaluation, b, a->integer, NULL, out);
    return EVALUATION_FAIL(evaluation, "cannot apply '%s' to %s and %s", operator_symbol(op),
                           value_kind_phrase(a), value_kind_phrase(b));
}

bool operator_unary(struct evaluation *evaluation, enum op op, const struct value *a,
                    struct value *out)
{
    if (op == OP_NOT) {
        *out = value_of_bool(!value_truth(a));
        return true;
    }
    if (value_is_integer(a)) {
        value_int result = op == OP_INVERT   ? ~a->integer
                           : op == OP_NEGATE ? -a->integer
                                             : a->integer;
        return operator_integer_result(evaluation, result, out);
    }
    if (a->kind == VALUE_FLOAT && op != OP_INVERT)
        return operator_float_result(evaluation, op == OP_NEGATE ? -a->real : a->real, false, out);
    return EVALUATION_FAIL(evaluation, "cannot apply '%s' to %s", operator_symbol(op),
                           value_kind_phrase(a));
}
