/* What Python's operators do. Results are the caller's after success. Private to this folder. */
#ifndef ISOTUNE_EXPR_OPERATOR_H
#define ISOTUNE_EXPR_OPERATOR_H

#include "common/expr/evaluation.h"

enum op {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_FLOOR_DIVIDE,
    OP_MODULO,
    OP_POWER,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_BIT_AND,
    OP_BIT_XOR,
    OP_BIT_OR,
    OP_NEGATE,
    OP_PLUS,
    OP_INVERT,
    OP_NOT,
};

/* How two values lie. A NaN, or values of different kinds, are unordered. */
enum order {
    ORDER_LESS = 1,
    ORDER_EQUAL = 2,
    ORDER_GREATER = 4,
    ORDER_NONE = 8,
};

/* Each comparison is the set of orders for which it holds. */
enum relation {
    RELATION_LESS = ORDER_LESS,
    RELATION_EQUAL = ORDER_EQUAL,
    RELATION_GREATER = ORDER_GREATER,
    RELATION_AT_MOST = ORDER_LESS | ORDER_EQUAL,
    RELATION_AT_LEAST = ORDER_GREATER | ORDER_EQUAL,
    RELATION_UNEQUAL = ORDER_LESS | ORDER_GREATER | ORDER_NONE,
    RELATION_IN = 16,
    RELATION_NOT_IN = 32,
};

const char *operator_symbol(enum op op);
bool operator_unary(struct evaluation *evaluation, enum op op, const struct value *a,
                    struct value *out);
bool operator_binary(struct evaluation *evaluation, enum op op, const struct value *a,
                     const struct value *b, struct value *out);
bool operator_compare(struct evaluation *evaluation, enum relation relation, const struct value *a,
                      const struct value *b, bool *out);

/* Fails if the result lies outside [-2^63, 2^64). */
bool operator_integer_result(struct evaluation *evaluation, value_int result, struct value *out);
/* Fails if finite operands gave an infinite result. */
bool operator_float_result(struct evaluation *evaluation, double result, bool finite_operands,
                           struct value *out);
/* The remainder with the sign of `b`, which is not 0. */
value_int operator_floor_modulo(value_int a, value_int b);

#endif
