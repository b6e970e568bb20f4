/* The tree of an expression. Private to this folder. */
#ifndef ISOTUNE_EXPR_NODE_H
#define ISOTUNE_EXPR_NODE_H

#include "common/expr/builtin.h"
#include "common/expr/operator.h"

enum node_kind {
    NODE_CONSTANT,
    NODE_NAME,     /* until the scope makes it a constant, variable or local */
    NODE_VARIABLE, /* variables[slot] */
    NODE_LOCAL,    /* bound by the NODE_FOR that is `slot` loops further out */
    NODE_UNARY,
    NODE_BINARY,
    NODE_COMPARE, /* the operands, each but the first with its `relation` */
    NODE_AND,
    NODE_OR,
    NODE_IF, /* condition, value, alternative */
    NODE_INDEX,
    NODE_CALL,
    NODE_LIST,
    NODE_COMPREHENSION, /* NODE_FOR clauses and filters in their order, then the element */
    NODE_FOR,           /* binds `name` to each item of its child */
};

/* A number that fits two registers. VALUE_NULL means "ask node_eval". */
struct quick {
    enum value_kind kind;
    union {
        int64_t integer;
        double real;
    };
};

struct node;
typedef struct quick quick_fn(const struct node *node, struct evaluation *evaluation);

struct node {
    enum node_kind kind;
    enum op op;
    enum relation relation; /* to the operand before it */
    quick_fn *quick;
    struct quick known; /* `constant`, for the quick path */
    size_t slot, count;
    struct node **children;
    const struct builtin *builtin;
    struct value constant;
    char *name;
    size_t offset; /* in the text */
    int height;
    bool closed;    /* needs no variable and no local from outside itself */
    bool generator; /* a comprehension in round brackets */
};

/* A value that may be a view of a constant, variable or local. */
struct operand {
    struct value value;
    bool owned;
};

struct node *node_new(enum node_kind kind, size_t offset);
/* Takes `child`. */
void node_add(struct node *node, struct node *child);
/* Takes `value` and drops the children. */
void node_make_constant(struct node *node, struct value value);
void node_free(struct node *node);

const struct node *expr_root(const struct expr *expr);

/* These leave the place of an error in `evaluation`. */
struct node *node_parse(const char *text, struct evaluation *evaluation);
struct scope;
bool node_resolve(struct node *node, const struct scope *scope, struct evaluation *evaluation);
/* Defines the language. `out` is released with operand_clear, and only after success. */
bool node_eval(const struct node *node, struct evaluation *evaluation, struct operand *out);
/* As node_eval, but `out` is always the caller's. */
bool node_eval_owned(const struct node *node, struct evaluation *evaluation, struct value *out);
void operand_clear(struct operand *operand);
/* True for the range in `x in range(...)`, which is never built. */
bool node_is_searched_range(const struct node *node);

/* Fills `quick` throughout a finished tree. False if that gains nothing at the root. */
bool node_prepare_quick(struct node *node);

static inline struct value quick_value(struct quick number)
{
    if (number.kind == VALUE_FLOAT)
        return (struct value){.kind = VALUE_FLOAT, .real = number.real};
    return (struct value){.kind = number.kind, .integer = number.integer};
}

#endif
