/* What can be known of an expression without evaluating it everywhere. */
#ifndef ISOTUNE_EXPR_BOUNDS_H
#define ISOTUNE_EXPR_BOUNDS_H

#include "common/expr/expr.h"

enum bounds_kind {
    BOUNDS_UNKNOWN, /* it may be no number, or an error */
    BOUNDS_REAL,
    BOUNDS_WHOLE
};

struct bounds {
    double low, high;
    enum bounds_kind kind;
};

struct bounds bounds_of_value(const struct value *value);
struct bounds bounds_join(struct bounds a, struct bounds b);
bool bounds_always_true(struct bounds bounds);
bool bounds_always_false(struct bounds bounds);

/* Interval arithmetic: holds every result that variables within their bounds can give. */
struct bounds expr_bounds(const struct expr *expr, const struct bounds *variables);
/* The steps that one evaluation takes, whether or not it succeeds. */
size_t expr_steps(const struct expr *expr, const struct value *variables);

#endif
