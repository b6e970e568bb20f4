/* Names as variables take the quick path, and as constants are folded. The two must agree. */
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/expr/expr.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const names[] = {"A", "B", "X", "S"};
static const struct value values[] = {
    {VALUE_INT, .integer = 6},
    {VALUE_INT, .integer = INT64_MIN},
    {VALUE_FLOAT, .real = -2.5},
    {VALUE_STRING, .string = "half"},
};

static bool evaluate(const char *text, bool as_variables, struct value *out)
{
    struct scope *scope = scope_new();
    struct err err;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (as_variables)
            scope_add_variable(scope, names[i], i);
        else
            scope_add_constant(scope, names[i], &values[i]);
    }
    struct expr *expr = expr_parse(text, scope, &err);
    bool ok = expr && expr_eval(expr, values, out, &err);
    if (!ok && err.code != ERR_INPUT)
        abort();
    expr_free(expr);
    scope_free(scope);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup((const char *)data, size);
    struct value quick = {0}, folded = {0};
    /* Only values are compared: near the work limit, one way may fail where the other does not. */
    if (evaluate(text, true, &quick) && evaluate(text, false, &folded) &&
        !value_same(&quick, &folded))
        abort();
    value_clear(&quick);
    value_clear(&folded);
    free(text);
    return 0;
}
