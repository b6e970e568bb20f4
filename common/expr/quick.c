/*
 * A shortcut past node_eval for numbers that fit a register. It handles only the plain case of
 * each operation. On anything else, errors included, it gives up and node_eval decides.
 */
#include <math.h>

#include "common/expr/node.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    MAX_QUICK_ARGUMENTS = 4
};

static const struct quick given_up = {.kind = VALUE_NULL};

INLINE struct quick integer(int64_t number)
{
    return (struct quick){.kind = VALUE_INT, .integer = number};
}

INLINE struct quick boolean(bool truth)
{
    return (struct quick){.kind = VALUE_BOOL, .integer = truth};
}

INLINE struct quick finite_real(double number)
{
    return isfinite(number) ? (struct quick){.kind = VALUE_FLOAT, .real = number} : given_up;
}

INLINE bool is_integer(struct quick number)
{
    return number.kind == VALUE_INT || number.kind == VALUE_BOOL;
}

INLINE bool is_true(struct quick number)
{
    return number.kind == VALUE_FLOAT ? number.real != 0 : number.integer != 0;
}

INLINE bool as_exact_double(struct quick number, double *out)
{
    *out = number.kind == VALUE_FLOAT ? number.real : (double)number.integer;
    return number.kind == VALUE_FLOAT || (is_integer(number) && fabs(*out) < 0x1p53);
}

INLINE struct quick narrow(const struct value *value)
{
    if (value_is_integer(value) && value->integer <= INT64_MAX)
        return (struct quick){.kind = value->kind, .integer = (int64_t)value->integer};
    if (value->kind == VALUE_FLOAT)
        return (struct quick){.kind = VALUE_FLOAT, .real = value->real};
    return given_up;
}

INLINE struct quick child(const struct node *parent, size_t index, struct evaluation *evaluation)
{
    const struct node *node = parent->children[index];
    if (node->kind == NODE_VARIABLE)
        return narrow(&evaluation->variables[node->slot]);
    return node->kind == NODE_CONSTANT ? node->known : node->quick(node, evaluation);
}

static struct quick quick_constant(const struct node *node, struct evaluation *evaluation)
{
    (void)evaluation;
    return node->known;
}

static struct quick quick_variable(const struct node *node, struct evaluation *evaluation)
{
    return narrow(&evaluation->variables[node->slot]);
}

static struct quick quick_by_eval(const struct node *node, struct evaluation *evaluation)
{
    struct operand result;
    if (!node_eval(node, evaluation, &result))
        return given_up;
    struct quick number = narrow(&result.value);
    operand_clear(&result);
    return number;
}

static struct quick by_operator(enum op op, struct quick a, struct quick b,
                                struct evaluation *evaluation)
{
    if (a.kind == VALUE_NULL || b.kind == VALUE_NULL)
        return given_up;
    struct value left = quick_value(a), right = quick_value(b), result;
    return operator_binary(evaluation, op, &left, &right, &result) ? narrow(&result) : given_up;
}

/* For a >= 0 and b > 0. Many processors divide 32-bit numbers much faster. */
INLINE int64_t quotient(int64_t a, int64_t b)
{
    return (a | b) <= UINT32_MAX ? (uint32_t)a / (uint32_t)b : a / b;
}

INLINE bool plain_integer_case(enum op op, int64_t a, int64_t b, int64_t *out)
{
    switch (op) {
    case OP_ADD:
        return !__builtin_add_overflow(a, b, out);
    case OP_SUBTRACT:
        return !__builtin_sub_overflow(a, b, out);
    case OP_MULTIPLY:
        return !__builtin_mul_overflow(a, b, out);
    case OP_FLOOR_DIVIDE:
    case OP_MODULO:
        if (a < 0 || b <= 0)
            return false;
        *out = op == OP_MODULO ? a - quotient(a, b) * b : quotient(a, b);
        return true;
    case OP_SHIFT_LEFT:
        return b >= 0 && b < 63 && !__builtin_mul_overflow(a, (int64_t)1 << b, out);
    case OP_SHIFT_RIGHT:
        *out = a >> (b & 63);
        return b >= 0 && b < 64;
    case OP_BIT_AND:
    case OP_BIT_XOR:
    case OP_BIT_OR:
        *out = op == OP_BIT_AND ? a & b : op == OP_BIT_XOR ? a ^ b : a | b;
        return true;
    default:
        return false;
    }
}

INLINE struct quick binary(const struct node *node, struct evaluation *evaluation, enum op op)
{
    struct quick a = child(node, 0, evaluation), b = child(node, 1, evaluation);
    int64_t whole;
    double x, y;
    if (a.kind == VALUE_INT && b.kind == VALUE_INT &&
        plain_integer_case(op, a.integer, b.integer, &whole))
        return integer(whole);
    bool gives_float = op == OP_DIVIDE || a.kind == VALUE_FLOAT || b.kind == VALUE_FLOAT;
    if (op > OP_DIVIDE || !gives_float || !as_exact_double(a, &x) || !as_exact_double(b, &y))
        return by_operator(op, a, b, evaluation);
    if (op == OP_DIVIDE)
        return y != 0 ? finite_real(x / y) : given_up;
    return finite_real(op == OP_ADD ? x + y : op == OP_SUBTRACT ? x - y : x * y);
}

/* One copy of binary() for each operator, so that none of them branches on it. */
#define SPECIALISE(name, op)                                                                       \
    static struct quick name(const struct node *node, struct evaluation *evaluation)               \
    {                                                                                              \
        return binary(node, evaluation, op);                                                       \
    }
SPECIALISE(quick_add, OP_ADD)
SPECIALISE(quick_subtract, OP_SUBTRACT)
SPECIALISE(quick_multiply, OP_MULTIPLY)
SPECIALISE(quick_divide, OP_DIVIDE)
SPECIALISE(quick_floor_divide, OP_FLOOR_DIVIDE)
SPECIALISE(quick_modulo, OP_MODULO)
SPECIALISE(quick_other_binary, node->op)

static struct quick quick_unary(const struct node *node, struct evaluation *evaluation)
{
    struct quick a = child(node, 0, evaluation);
    if (a.kind == VALUE_NULL)
        return given_up;
    if (node->op == OP_NOT)
        return boolean(!is_true(a));
    struct value operand = quick_value(a), result;
    return operator_unary(evaluation, node->op, &operand, &result) ? narrow(&result) : given_up;
}

static struct quick quick_compare(const struct node *node, struct evaluation *evaluation)
{
    struct quick a = child(node, 0, evaluation);
    for (size_t i = 1; i < node->count; i++) {
        struct quick b = child(node, i, evaluation);
        unsigned order;
        double x, y;
        if (is_integer(a) && is_integer(b))
            order = ORDER_LESS << ((a.integer >= b.integer) + (a.integer > b.integer));
        else if (as_exact_double(a, &x) && as_exact_double(b, &y))
            order = x < y ? ORDER_LESS : x > y ? ORDER_GREATER : x == y ? ORDER_EQUAL : ORDER_NONE;
        else
            return quick_by_eval(node, evaluation);
        if (!(node->children[i]->relation & order))
            return boolean(false);
        a = b;
    }
    return boolean(true);
}

static struct quick quick_logic(const struct node *node, struct evaluation *evaluation)
{
    for (size_t i = 0;; i++) {
        struct quick a = child(node, i, evaluation);
        if (a.kind == VALUE_NULL || i + 1 == node->count || is_true(a) == (node->kind == NODE_OR))
            return a;
    }
}

static struct quick quick_if(const struct node *node, struct evaluation *evaluation)
{
    struct quick condition = child(node, 0, evaluation);
    if (condition.kind == VALUE_NULL)
        return given_up;
    return child(node, is_true(condition) ? 1 : 2, evaluation);
}

static struct quick quick_call(const struct node *node, struct evaluation *evaluation)
{
    struct value args[MAX_QUICK_ARGUMENTS], result;
    for (size_t i = 0; i < node->count; i++) {
        struct quick argument = child(node, i, evaluation);
        if (argument.kind == VALUE_NULL)
            return quick_by_eval(node, evaluation);
        args[i] = quick_value(argument);
    }
    if (!node->builtin->apply(&(struct call){evaluation, node->builtin, args, node->count},
                              &result))
        return given_up;
    struct quick number = narrow(&result);
    if (number.kind == VALUE_NULL)
        value_clear(&result);
    return number;
}

static bool takes_lists(const struct node *node)
{
    for (size_t i = 0; i < node->count; i++) {
        const struct node *operand = node->children[i];
        if (operand->relation >= RELATION_IN || operand->kind == NODE_LIST ||
            operand->kind == NODE_COMPREHENSION)
            return true;
    }
    return false;
}

static quick_fn *choose(const struct node *node)
{
    static quick_fn *const by_op[] = {
        [OP_ADD] = quick_add,
        [OP_SUBTRACT] = quick_subtract,
        [OP_MULTIPLY] = quick_multiply,
        [OP_DIVIDE] = quick_divide,
        [OP_FLOOR_DIVIDE] = quick_floor_divide,
        [OP_MODULO] = quick_modulo,
    };
    if (takes_lists(node))
        return quick_by_eval;
    switch (node->kind) {
    case NODE_CONSTANT:
        return quick_constant;
    case NODE_VARIABLE:
        return quick_variable;
    case NODE_UNARY:
        return quick_unary;
    case NODE_BINARY:
        return node->op <= OP_MODULO ? by_op[node->op] : quick_other_binary;
    case NODE_COMPARE:
        return quick_compare;
    case NODE_AND:
    case NODE_OR:
        return quick_logic;
    case NODE_IF:
        return quick_if;
    case NODE_CALL:
        return node->count <= MAX_QUICK_ARGUMENTS ? quick_call : quick_by_eval;
    default:
        return quick_by_eval;
    }
}

bool node_prepare_quick(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        node_prepare_quick(node->children[i]);
    node->known = narrow(&node->constant);
    node->quick = choose(node);
    return node->quick != quick_by_eval;
}
