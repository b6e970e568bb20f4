#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/expr/expr.h"

static const struct value variables[] = {
    {VALUE_INT, .integer = 96},
    {VALUE_STRING, .string = "half"},
};
static struct err err;

static struct expr *parse(const char *text)
{
    struct scope *scope = scope_new();
    struct value hidden = value_of_int(1), count = value_of_int(132);
    scope_add_constant(scope, "BLOCK", &hidden);
    scope_add_constant(scope, "device.sm_count", &count);
    scope_add_variable(scope, "BLOCK", 0);
    scope_add_variable(scope, "TYPE", 1);
    struct expr *expr = expr_parse(text, scope, &err);
    scope_free(scope);
    return expr;
}

/* The value as text, or the error. */
static char *outcome(const char *text)
{
    struct expr *expr = parse(text);
    struct value value = {0};
    struct buf out = {0};
    if (expr && expr_eval(expr, variables, &value, &err))
        value_write(&out, &value);
    else
        buf_printf(&out, "error %d: %s", err.code, err.msg);
    value_clear(&value);
    expr_free(expr);
    return buf_take(&out);
}

static void expect_value(const char *text, const char *expected)
{
    char *found = outcome(text);
    cr_expect_str_eq(found, expected, "%.80s gave %s", text, found);
    free(found);
}

static void expect_error(const char *text, const char *part)
{
    char *found = outcome(text);
    cr_expect(strstr(found, "error 2: ") == found && strstr(found, part), "%.80s gave %s", text,
              found);
    free(found);
}

static char *repeated(const char *before, const char *middle, const char *after, int times)
{
    struct buf text = {0};
    for (int i = 0; i < times; i++)
        buf_puts(&text, before);
    buf_puts(&text, middle);
    for (int i = 0; i < times; i++)
        buf_puts(&text, after);
    return buf_take(&text);
}

Test(expr, values)
{
    static const char *const cases[][2] = {
        {"ceil_div(1000, BLOCK) * device.sm_count", "1452"},
        {"[-7 // 2, -7 % 2, 7 % -2, -2 ** 2, 2 ** -1, 2 ** 3 ** 2]", "[-4, 1, -1, -4, 0.5, 512]"},
        {"[1 // 0.1, 1 % 0.1, round(2.5), round(2.675, 2)]", "[9.0, 0.09999999999999995, 2, 2.67]"},
        {"[round(1e308, -2), round(50.0, -2), round(-50.5, -2)]", "[1e+308, 0.0, -100.0]"},
        {"2**53 + BLOCK // 96 > 2.0**53", "True"},
        {"0xffffffffffffffff - BLOCK", "18446744073709551519"},
        {"32 <= BLOCK * 2 <= 1024 and TYPE in {'half', 'float'}", "True"},
        {"BLOCK in range(0, 2**62, 32)", "True"},
        {"[1, 2] + list(range(32, 97, 32))", "[1, 2, 32, 64, 96]"},
        {"[(a, b) for a in (1, 2) for b in range(a) if b < BLOCK]", "[[1, 0], [2, 0], [2, 1]]"},
        {"[BLOCK for BLOCK in [BLOCK + 1]] + [BLOCK]", "[97, 96]"},
        {"1 / 0 if BLOCK < 0 else 0 and 1 / 0", "0"},
        {"any(BLOCK // n for n in [1, 0])", "True"},
        {"[true, False, null, 0b11, 0o17, 1_000, .5e1]", "[True, False, None, 3, 15, 1000, 5.0]"},
        {"TYPE + str(2) + '\\'\\n\\u00e9'", "'half2\\'\\né'"},
        {"[next_pow2(BLOCK), math.log2(8), -math.inf, log(8, 2)]", "[128, 3.0, -inf, 3.0]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_value(cases[i][0], cases[i][1]);
}

Test(expr, errors_give_cause_column_and_text)
{
    static const char *const cases[][2] = {
        {"2 * BLOKC", "unknown name 'BLOKC' (did you mean 'BLOCK'?) at column 5 of \"2 * BLOKC\""},
        {"device.smcount", "did you mean 'device.sm_count'?"},
        {"ceildiv(1, 2)", "unknown function 'ceildiv' (did you mean 'ceil_div'?) at column 1"},
        {"1 + 8 // (BLOCK - 96)", "division by zero at column 7"},
        {"BLOCK ** 10", "integer overflow"},
        {"-2**63 - BLOCK", "integer overflow"},
        {"18446744073709551616", "integer overflow"},
        {"1e308 * BLOCK", "float overflow"},
        {"'é' + BLOCK", "cannot apply '+' to a string and an integer at column 5"},
        {"TYPE < 1", "cannot order a string and an integer"},
        {"[1][BLOCK]", "index 96 is out of range"},
        {"abs(1, 2)", "abs() takes 1 argument, not 2"},
        {"max([])", "max() of an empty list"},
        {"range(8 / 2)", "range() needs an integer, found a float"},
        {"math.log2(0)", "log2() is not defined for 0"},
        {"BLOCK > 1 && BLOCK < 9", "found '&&' (write 'and') at column 11"},
        {"BLOCK = 1", "write '=='"},
        {"BLOCK > 1, BLOCK < 9", "expected an operator or the end, found ','"},
        {"(1 + 2", "expected ')', found the end at column 7"},
        {"1 if BLOCK", "expected 'else'"},
        {"", "expected a value"},
        {"1.0f", "malformed number"},
        {"010", "leading zero"},
        {"'half", "unclosed string"},
        {"2 × 3", "the character U+00D7"},
        {"'\xFF'", "not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_error(cases[i][0], cases[i][1]);
}

Test(expr, limits_on_text_name_themselves)
{
    static const struct {
        const char *before, *after;
        int allowed, refused;
        const char *limit;
    } cases[] = {
        {"(", ")", EXPR_MAX_DEPTH, EXPR_MAX_DEPTH + 1, "limit of 500 levels"},
        {"+", "", EXPR_MAX_DEPTH, 100000, "limit of 500 levels"},
        {"", "*1", EXPR_MAX_DEPTH, 100000, "limit of 500 levels"},
        {"", " or 1", 50000, 60000, "limit of 262144 bytes"},
        {"sum(", " for i in [0])", EXPR_MAX_LOOPS, EXPR_MAX_LOOPS + 1,
         "loops than the limit of 32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *allowed = repeated(cases[i].before, "BLOCK", cases[i].after, cases[i].allowed);
        char *refused = repeated(cases[i].before, "BLOCK", cases[i].after, cases[i].refused);
        expect_value(allowed, "96");
        expect_error(refused, cases[i].limit);
        free(allowed);
        free(refused);
    }
}

Test(expr, limits_on_work_name_themselves)
{
    expect_value("len(range(10**6))", "1000000");
    expect_error("range(10**18)", "limit of 1000000 items");
    expect_error("[0] * 2**63", "limit of 1000000 items");
    expect_error("TYPE * 2**63", "limit of 1000000 bytes");
    expect_error("[TYPE * 10**5] * 10**5", "limit of 16000000 steps");
    expect_error("[0 for i in range(10**5) for j in range(10**5) if 0]", "limit of 16000000 steps");
    expect_value("[(-1) ** 0xffffffffffffffff, [] * 2**62, '' * 2**62]", "[-1, [], '']");
}

Test(expr, knows_which_variables_it_uses)
{
    struct expr *uses = parse("[TYPE for BLOCK in [1] if BLOCK]"),
                *fixed = parse("device.sm_count");
    cr_expect(expr_uses(uses, 1) && !expr_uses(uses, 0) && !expr_is_constant(uses));
    cr_expect(expr_is_constant(fixed));
    cr_expect_str_eq(expr_text(fixed), "device.sm_count");
    expr_free(uses);
    expr_free(fixed);
}

Test(expr, typed_results)
{
    struct expr *whole = parse("BLOCK / 4"), *part = parse("BLOCK / 64"), *huge = parse("2**63");
    struct expr *text = expr_constant(&variables[1]);
    int64_t count;
    double real;
    bool truth;
    cr_expect(expr_eval_i64(whole, variables, &count, &err) && count == 24);
    cr_expect_not(expr_eval_i64(part, variables, &count, &err));
    cr_expect_str_eq(err.msg, "expected an integer, found 1.5 in \"BLOCK / 64\"");
    cr_expect_not(expr_eval_i64(huge, NULL, &count, &err));
    cr_expect(expr_eval_double(huge, NULL, &real, &err) && real == 0x1p63);
    cr_expect_not(expr_eval_double(text, NULL, &real, &err));
    cr_expect_str_eq(err.msg, "expected a number, found a string in \"'half'\"");
    cr_expect(expr_eval_truth(text, NULL, &truth, &err) && truth);
    expr_free(whole);
    expr_free(part);
    expr_free(huge);
    expr_free(text);
}
