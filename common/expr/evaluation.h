/* The state of one evaluation, and the making of values at its expense. Private to this folder. */
#ifndef ISOTUNE_EXPR_EVALUATION_H
#define ISOTUNE_EXPR_EVALUATION_H

#include "common/expr/expr.h"

#define NO_OFFSET SIZE_MAX

/* The current item of a comprehension's loop. */
struct local {
    const struct value *value;
    const struct local *outer;
};

struct evaluation {
    const struct value *variables;
    const struct local *locals;
    size_t work;
    size_t error_offset; /* in the text */
    struct err *err;
};

static inline struct evaluation evaluation_start(const struct value *variables, struct err *err)
{
    return (struct evaluation){.variables = variables, .error_offset = NO_OFFSET, .err = err};
}

/* Records the error and is false. */
#define EVALUATION_FAIL(evaluation, ...) (err_set((evaluation)->err, ERR_INPUT, __VA_ARGS__), false)

/* Gives the error a place unless it has one. */
static inline bool evaluation_blame(struct evaluation *evaluation, size_t offset)
{
    if (evaluation->error_offset == NO_OFFSET)
        evaluation->error_offset = offset;
    return false;
}

/* Memory counts as work, so the one limit bounds both. */
bool evaluation_spend(struct evaluation *evaluation, size_t steps);
/* Spends what reading all of the text costs. */
bool evaluation_read(struct evaluation *evaluation, const char *text, size_t *len);
bool evaluation_copy(struct evaluation *evaluation, const struct value *value, struct value *out);
/* `*out` is a string of `len` bytes for the caller to fill. */
bool evaluation_new_string(struct evaluation *evaluation, value_int len, struct value *out);
/* `*out` is a list of `count` times None. */
bool evaluation_new_list(struct evaluation *evaluation, value_int count, struct value *out);
/* Takes `item`, also on failure. The list must have begun as {VALUE_LIST}, all else zero. */
bool evaluation_append(struct evaluation *evaluation, struct value *list, struct value *item);
/* `*items` is `value` if that is a list, or `spare`, filled with a string's characters. */
bool evaluation_items(struct evaluation *evaluation, const struct value *value, struct value *spare,
                      const struct value **items);

/* As in "cannot negate a string". */
const char *value_kind_phrase(const struct value *value);

static inline bool value_is_integer(const struct value *value)
{
    return value->kind == VALUE_INT || value->kind == VALUE_BOOL;
}

static inline bool value_is_number(const struct value *value)
{
    return value_is_integer(value) || value->kind == VALUE_FLOAT;
}

static inline struct value value_of_bool(bool truth)
{
    return (struct value){.kind = VALUE_BOOL, .integer = truth};
}

#endif
