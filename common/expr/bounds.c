/*
 * Rounding keeps order, so the same double operations on the ends of intervals bound both float
 * and integer results. Only integers too large for a double to hold need a margin.
 */
#include "common/expr/bounds.h"

#include <math.h>
#include <string.h>

#include "common/expr/node.h"

static const double EXACT_LIMIT = 0x1p52, OVERFLOW_LIMIT = 0x1p63;
static const struct bounds UNKNOWN = {0, 0, BOUNDS_UNKNOWN};

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static double greater(double a, double b)
{
    return a > b ? a : b;
}

static enum bounds_kind kind_of_both(struct bounds a, struct bounds b)
{
    return a.kind < b.kind ? a.kind : b.kind;
}

static bool is_exact_whole(struct bounds a)
{
    return a.kind == BOUNDS_WHOLE && a.low > -EXACT_LIMIT && a.high < EXACT_LIMIT;
}

static struct bounds between(double low, double high, enum bounds_kind kind)
{
    if (low > -EXACT_LIMIT && high < EXACT_LIMIT)
        return (struct bounds){low, high, kind};
    low -= fabs(low) < EXACT_LIMIT ? 0 : fabs(low) * 0x1p-50;
    high += fabs(high) < EXACT_LIMIT ? 0 : fabs(high) * 0x1p-50;
    return low > -OVERFLOW_LIMIT && high < OVERFLOW_LIMIT ? (struct bounds){low, high, kind}
                                                          : UNKNOWN;
}

static struct bounds around(double a, double b, double c, double d, enum bounds_kind kind)
{
    return between(lesser(lesser(a, b), lesser(c, d)), greater(greater(a, b), greater(c, d)), kind);
}

static struct bounds truth(bool always, bool possible)
{
    return (struct bounds){always, possible, BOUNDS_WHOLE};
}

struct bounds bounds_of_value(const struct value *value)
{
    double number;
    if (!value_as_double(value, &number))
        return UNKNOWN;
    return between(number, number, value->kind == VALUE_FLOAT ? BOUNDS_REAL : BOUNDS_WHOLE);
}

struct bounds bounds_join(struct bounds a, struct bounds b)
{
    return (struct bounds){lesser(a.low, b.low), greater(a.high, b.high), kind_of_both(a, b)};
}

bool bounds_always_true(struct bounds bounds)
{
    return bounds.kind != BOUNDS_UNKNOWN && (bounds.low > 0 || bounds.high < 0);
}

bool bounds_always_false(struct bounds bounds)
{
    return bounds.kind != BOUNDS_UNKNOWN && bounds.low == 0 && bounds.high == 0;
}

static struct bounds negated(struct bounds a)
{
    return (struct bounds){-a.high, -a.low, a.kind};
}

static struct bounds product(struct bounds a, struct bounds b)
{
    return around(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high,
                  kind_of_both(a, b));
}

static struct bounds quotient(struct bounds a, struct bounds b)
{
    if (!bounds_always_true(b))
        return UNKNOWN;
    return around(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high, BOUNDS_REAL);
}

static struct bounds floor_quotient(struct bounds a, struct bounds b)
{
    struct bounds real = is_exact_whole(a) && is_exact_whole(b) ? quotient(a, b) : UNKNOWN;
    return real.kind ? between(floor(real.low), floor(real.high), BOUNDS_WHOLE) : UNKNOWN;
}

static struct bounds modulo(struct bounds a, struct bounds b)
{
    if (!is_exact_whole(a) || !is_exact_whole(b) || b.low <= 0)
        return UNKNOWN;
    if (a.low >= 0 && a.high < b.low)
        return a;
    if (a.low < a.high || b.low < b.high)
        return between(0, b.high - 1, BOUNDS_WHOLE);
    double rest = (double)operator_floor_modulo((int64_t)a.low, (int64_t)b.low);
    return between(rest, rest, BOUNDS_WHOLE);
}

static struct bounds power(struct bounds a, struct bounds b)
{
    if (!is_exact_whole(a) || !is_exact_whole(b) || a.low < 0 || b.low < 0)
        return UNKNOWN;
    return around(round(pow(a.low, b.low)), round(pow(a.low, b.high)), round(pow(a.high, b.low)),
                  round(pow(a.high, b.high)), BOUNDS_WHOLE);
}

static struct bounds bound(const struct node *node, const struct bounds *variables);

static struct bounds bound_binary(const struct node *node, const struct bounds *variables)
{
    struct bounds a = bound(node->children[0], variables);
    struct bounds b = a.kind ? bound(node->children[1], variables) : UNKNOWN;
    if (!b.kind)
        return UNKNOWN;
    switch (node->op) {
    case OP_ADD:
        return between(a.low + b.low, a.high + b.high, kind_of_both(a, b));
    case OP_SUBTRACT:
        return between(a.low - b.high, a.high - b.low, kind_of_both(a, b));
    case OP_MULTIPLY:
        return product(a, b);
    case OP_DIVIDE:
        return quotient(a, b);
    case OP_FLOOR_DIVIDE:
        return floor_quotient(a, b);
    case OP_MODULO:
        return modulo(a, b);
    case OP_POWER:
        return power(a, b);
    case OP_SHIFT_LEFT:
        return a.kind == BOUNDS_WHOLE ? product(a, power(between(2, 2, BOUNDS_WHOLE), b)) : UNKNOWN;
    default:
        return UNKNOWN;
    }
}

static struct bounds bound_unary(const struct node *node, const struct bounds *variables)
{
    struct bounds a = bound(node->children[0], variables);
    if (!a.kind || node->op == OP_INVERT)
        return UNKNOWN;
    if (node->op == OP_NOT)
        return truth(bounds_always_false(a), !bounds_always_true(a));
    return node->op == OP_NEGATE ? negated(a) : a;
}

static struct bounds bound_compare(const struct node *node, const struct bounds *variables)
{
    struct bounds a = bound(node->children[0], variables);
    bool always = true;
    for (size_t i = 1; i < node->count; i++) {
        unsigned relation = node->children[i]->relation;
        struct bounds b = a.kind ? bound(node->children[i], variables) : UNKNOWN;
        if (!b.kind || relation >= RELATION_IN)
            return UNKNOWN;
        unsigned orders = (a.low < b.high ? ORDER_LESS : 0) | (a.high > b.low ? ORDER_GREATER : 0) |
                          (a.low <= b.high && b.low <= a.high ? ORDER_EQUAL : 0);
        if (!(orders & relation))
            return truth(false, false);
        always &= !(orders & ~relation);
        a = b;
    }
    return truth(always, true);
}

/* `and` and `or` give the first operand that decides, so the result is one of those that can. */
static struct bounds bound_logic(const struct node *node, const struct bounds *variables)
{
    struct bounds result = {INFINITY, -INFINITY, BOUNDS_WHOLE};
    for (size_t i = 0; result.kind && i < node->count; i++) {
        struct bounds a = bound(node->children[i], variables);
        bool is_and = node->kind == NODE_AND;
        if (i + 1 == node->count || (is_and ? bounds_always_false(a) : bounds_always_true(a)))
            return bounds_join(result, a);
        if (is_and && !bounds_always_true(a))
            result = bounds_join(result, (struct bounds){0, 0, a.kind});
        if (!is_and && !bounds_always_false(a)) {
            a.low += a.kind == BOUNDS_WHOLE && a.low == 0;
            result = bounds_join(result, a);
        }
    }
    return UNKNOWN;
}

static struct bounds bound_choice(const struct node *node, const struct bounds *variables)
{
    struct bounds condition = bound(node->children[0], variables);
    if (!condition.kind)
        return UNKNOWN;
    if (bounds_always_true(condition) || bounds_always_false(condition))
        return bound(node->children[bounds_always_true(condition) ? 1 : 2], variables);
    return bounds_join(bound(node->children[1], variables), bound(node->children[2], variables));
}

static struct bounds bound_call(const struct node *node, const struct bounds *variables)
{
    const char *name = node->builtin->name;
    struct bounds a = bound(node->children[0], variables);
    if (a.kind && strcmp(name, "abs") == 0)
        return between(greater(0, greater(a.low, -a.high)), greater(a.high, -a.low), a.kind);
    if (strcmp(name, "ceil_div") == 0)
        return negated(floor_quotient(negated(a), bound(node->children[1], variables)));
    if (node->count < 2 || (strcmp(name, "min") != 0 && strcmp(name, "max") != 0))
        return UNKNOWN;
    double (*pick)(double, double) = strcmp(name, "min") == 0 ? lesser : greater;
    for (size_t i = 1; i < node->count; i++) {
        struct bounds b = bound(node->children[i], variables);
        a = (struct bounds){pick(a.low, b.low), pick(a.high, b.high), kind_of_both(a, b)};
    }
    return a;
}

static struct bounds bound(const struct node *node, const struct bounds *variables)
{
    switch (node->kind) {
    case NODE_CONSTANT:
        return bounds_of_value(&node->constant);
    case NODE_VARIABLE:
        return variables[node->slot];
    case NODE_UNARY:
        return bound_unary(node, variables);
    case NODE_BINARY:
        return bound_binary(node, variables);
    case NODE_COMPARE:
        return bound_compare(node, variables);
    case NODE_AND:
    case NODE_OR:
        return bound_logic(node, variables);
    case NODE_IF:
        return bound_choice(node, variables);
    case NODE_CALL:
        return bound_call(node, variables);
    default:
        return UNKNOWN;
    }
}

struct bounds expr_bounds(const struct expr *expr, const struct bounds *variables)
{
    return bound(expr_root(expr), variables);
}

size_t expr_steps(const struct expr *expr, const struct value *variables)
{
    struct err ignored;
    struct evaluation evaluation = evaluation_start(variables, &ignored);
    struct operand result;
    if (node_eval(expr_root(expr), &evaluation, &result))
        operand_clear(&result);
    return evaluation.work;
}
