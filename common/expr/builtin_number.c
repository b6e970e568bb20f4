/* Functions of numbers. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/expr/builtin.h"
#include "common/expr/operator.h"

__extension__ typedef unsigned __int128 wide_unsigned;

enum {
    MAX_PLACES = 330 /* rounding to more changes no double */
};

static bool need_number(const struct call *call, size_t index, double *out)
{
    if (value_as_double(&call->args[index], out))
        return true;
    builtin_refuse(call, index, "a number");
    return false;
}

static bool integer_result(const struct call *call, value_int result, struct value *out)
{
    return operator_integer_result(call->evaluation, result, out);
}

/* The first argument as an integer, by way of `to_whole` if it is a float. */
static bool convert_to_integer(const struct call *call, double (*to_whole)(double),
                               struct value *out)
{
    double real;
    if (value_is_integer(&call->args[0]))
        return integer_result(call, call->args[0].integer, out);
    if (!need_number(call, 0, &real))
        return false;
    if (isnan(real))
        return EVALUATION_FAIL(call->evaluation, "cannot make an integer of nan");
    return integer_result(call, (value_int)fmax(-0x1p65, fmin(0x1p65, to_whole(real))), out);
}

static bool call_to_whole(const struct call *call, struct value *out)
{
    return convert_to_integer(call, call->builtin->math, out);
}

/* Checks that a number was read from the whole of the string argument. */
static bool check_consumed(const struct call *call, const char *end)
{
    const char *text = call->args[0].string;
    size_t len;
    if (!evaluation_read(call->evaluation, text, &len))
        return false;
    return (end > text && end[strspn(end, " \t\r\n")] == '\0' && !strpbrk(text, "xX(")) ||
           EVALUATION_FAIL(call->evaluation, "%s() cannot read this string as a number",
                           call->builtin->name);
}

static bool call_int(const struct call *call, struct value *out)
{
    if (call->args[0].kind != VALUE_STRING)
        return convert_to_integer(call, trunc, out);
    const char *text = call->args[0].string, *at = text + strspn(text, " \t\r\n");
    bool negative = *at == '-';
    at += negative || *at == '+';
    const char *end = text;
    value_int size = 0;
    for (; isdigit((unsigned char)*at); end = ++at)
        size = size > UINT64_MAX ? size : size * 10 + (*at - '0');
    return check_consumed(call, end) && integer_result(call, negative ? -size : size, out);
}

static bool call_float(const struct call *call, struct value *out)
{
    double real;
    char *end;
    if (call->args[0].kind != VALUE_STRING)
        return need_number(call, 0, &real) &&
               operator_float_result(call->evaluation, real, false, out);
    real = strtod(call->args[0].string, &end);
    return check_consumed(call, end) &&
           operator_float_result(call->evaluation, real, !strpbrk(call->args[0].string, "iI"), out);
}

static bool call_bool(const struct call *call, struct value *out)
{
    *out = value_of_bool(value_truth(&call->args[0]));
    return true;
}

static bool call_abs(const struct call *call, struct value *out)
{
    double real;
    return need_number(call, 0, &real) &&
           operator_unary(call->evaluation, signbit(real) ? OP_NEGATE : OP_PLUS, call->args, out);
}

/* To the nearest multiple of 10^places, ties to even. */
static value_int round_to_tens(value_int number, value_int places)
{
    value_int unit = 1;
    for (int i = 0; i < places && i < 37; i++)
        unit *= 10;
    value_int rest = operator_floor_modulo(number, unit), below = number - rest;
    bool up = 2 * rest > unit || (2 * rest == unit && below / unit % 2 != 0);
    return up ? below + unit : below;
}

/* Goes through text because printf rounds the exact binary value, as Python does. */
static bool round_float(const struct call *call, double real, value_int places, struct value *out)
{
    char text[2 * MAX_PLACES];
    if (!isfinite(real) || places > MAX_PLACES)
        return operator_float_result(call->evaluation, real, false, out);
    int len = places >= 0 ? snprintf(text, sizeof text, "%.*f", (int)places, fabs(real))
                          : snprintf(text, sizeof text, "%.0f", floor(fabs(real)));
    if (places < 0 && len + places > 0) {
        snprintf(text, sizeof text, "%.*e", len + (int)places - 1, fabs(real));
    } else if (places < 0) { /* no digit is kept; a tie, which needs at most 23, goes to 0 */
        bool up =
            len + places == 0 && text[0] >= '5' && (len > 23 || fabs(real) != 5 * pow(10, len - 1));
        snprintf(text, sizeof text, "%de%d", up, len);
    }
    return evaluation_spend(call->evaluation, 32 + 4 * (size_t)len) &&
           operator_float_result(call->evaluation, copysign(strtod(text, NULL), real), true, out);
}

static bool call_round(const struct call *call, struct value *out)
{
    const struct value *number = &call->args[0], *places = &call->args[1];
    double real;
    if (call->count == 1 || places->kind == VALUE_NULL)
        return convert_to_integer(call, nearbyint, out);
    if (!need_number(call, 0, &real))
        return false;
    if (!value_is_integer(places)) {
        builtin_refuse(call, 1, "an integer number of places");
        return false;
    }
    if (number->kind == VALUE_FLOAT)
        return round_float(call, real, places->integer, out);
    return integer_result(call, round_to_tens(number->integer, -places->integer), out);
}

static bool call_pow(const struct call *call, struct value *out)
{
    const struct value *args = call->args;
    if (call->count == 2)
        return operator_binary(call->evaluation, OP_POWER, &args[0], &args[1], out);
    if (!builtin_need_integers(call) || !evaluation_spend(call->evaluation, 64))
        return false;
    if (args[1].integer < 0 || args[2].integer == 0)
        return EVALUATION_FAIL(call->evaluation,
                               "pow() needs an exponent of 0 or more and a modulus that is not 0");
    value_int size = args[2].integer < 0 ? -args[2].integer : args[2].integer;
    wide_unsigned square = operator_floor_modulo(args[0].integer, size), result = 1;
    for (value_int bits = args[1].integer; bits > 0; bits /= 2, square = square * square % size)
        if (bits % 2)
            result = result * square % size;
    return integer_result(call, operator_floor_modulo((value_int)result, args[2].integer), out);
}

static bool call_float_pow(const struct call *call, struct value *out)
{
    struct value base = value_of_float(0);
    return need_number(call, 0, &base.real) &&
           operator_binary(call->evaluation, OP_POWER, &base, &call->args[1], out);
}

static bool call_ceil_div(const struct call *call, struct value *out)
{
    const struct value *a = &call->args[0], *b = &call->args[1];
    double real;
    if (value_is_integer(a) && value_is_integer(b) && b->integer != 0) {
        value_int padding = operator_floor_modulo(-a->integer, b->integer);
        return integer_result(call, (a->integer + padding) / b->integer, out);
    }
    if (!need_number(call, 1, &real) || !need_number(call, 0, &real))
        return false;
    struct value negated = value_of_float(-real), floored;
    if (!operator_binary(call->evaluation, OP_FLOOR_DIVIDE, &negated, b, &floored))
        return false;
    floored.real = -floored.real;
    return convert_to_integer(&(struct call){call->evaluation, call->builtin, &floored, 1}, trunc,
                              out);
}

static bool call_next_pow2(const struct call *call, struct value *out)
{
    if (!convert_to_integer(call, ceil, out))
        return false;
    int bits = out->integer <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)(out->integer - 1));
    return integer_result(call, (value_int)1 << bits, out);
}

static bool call_gcd(const struct call *call, struct value *out)
{
    if (!builtin_need_integers(call) || !evaluation_spend(call->evaluation, 16))
        return false;
    value_int a = call->args[0].integer, b = call->args[1].integer;
    while (b != 0) {
        value_int rest = a % b;
        a = b;
        b = rest;
    }
    return integer_result(call, a < 0 ? -a : a, out);
}

static bool call_math(const struct call *call, struct value *out)
{
    double real;
    if (!need_number(call, 0, &real))
        return false;
    double result = call->builtin->math(real);
    if ((isnan(result) && !isnan(real)) || (isinf(result) && real == 0))
        return EVALUATION_FAIL(call->evaluation, "%s() is not defined for %g", call->builtin->name,
                               real);
    return operator_float_result(call->evaluation, result, isfinite(real), out);
}

static bool call_log(const struct call *call, struct value *out)
{
    if (call->count == 1)
        return call_math(call, out);
    struct call of_base = {call->evaluation, call->builtin, &call->args[1], 1};
    struct value top, bottom;
    return call_math(call, &top) && call_math(&of_base, &bottom) &&
           operator_binary(call->evaluation, OP_DIVIDE, &top, &bottom, out);
}

const struct builtin number_builtins[] = {
    {"abs", 1, 1, call_abs, NULL},
    {"bool", 1, 1, call_bool, NULL},
    {"ceil", 1, 1, call_to_whole, ceil},
    {"ceil_div", 2, 2, call_ceil_div, NULL},
    {"cos", 1, 1, call_math, cos},
    {"exp", 1, 1, call_math, exp},
    {"float", 1, 1, call_float, NULL},
    {"floor", 1, 1, call_to_whole, floor},
    {"gcd", 2, 2, call_gcd, NULL},
    {"int", 1, 1, call_int, NULL},
    {"log", 1, 2, call_log, log},
    {"log10", 1, 1, call_math, log10},
    {"log2", 1, 1, call_math, log2},
    {"math.pow", 2, 2, call_float_pow, NULL},
    {"next_pow2", 1, 1, call_next_pow2, NULL},
    {"pow", 2, 3, call_pow, NULL},
    {"round", 1, 2, call_round, NULL},
    {"sin", 1, 1, call_math, sin},
    {"sqrt", 1, 1, call_math, sqrt},
    {"tanh", 1, 1, call_math, tanh},
    {0},
};
