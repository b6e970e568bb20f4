/* Expressions with the syntax and arithmetic of Python. Errors are ERR_INPUT and quote the text. */
#ifndef ISOTUNE_EXPR_H
#define ISOTUNE_EXPR_H

#include <stdint.h>

#include "common/base/err.h"
#include "common/expr/value.h"

enum {
    EXPR_MAX_BYTES = 1 << 18,
    EXPR_MAX_DEPTH = 500,     /* of brackets and operators */
    EXPR_MAX_LOOPS = 32,      /* `for` clauses inside one another */
    EXPR_MAX_ITEMS = 1000000, /* of a list, or bytes of a string */
    EXPR_MAX_WORK = 16000000, /* steps: one for each operation, four for each item made */
};

/* The names an expression may use. Names may hold dots ("device.sm_count"). */
struct scope;
struct scope *scope_new(void);
void scope_free(struct scope *scope);
/* Copies both. A later name hides an earlier one. */
void scope_add_constant(struct scope *scope, const char *name, const struct value *value);
/* `name` stands for variables[slot] in expr_eval. */
void scope_add_variable(struct scope *scope, const char *name, size_t slot);

/* Immutable, independent of its scope once parsed, and safe to share between threads. */
struct expr;
struct expr *expr_parse(const char *text, const struct scope *scope, struct err *err);
struct expr *expr_constant(const struct value *value);
void expr_free(struct expr *expr);
const char *expr_text(const struct expr *expr);
/* The steps that parsing took, which also bound the memory that the expression keeps. */
size_t expr_parse_work(const struct expr *expr);
bool expr_uses(const struct expr *expr, size_t slot);
bool expr_is_constant(const struct expr *expr);

/* The work of one evaluation is capped. `variables` is borrowed; the caller clears `out`. */
bool expr_eval(const struct expr *expr, const struct value *variables, struct value *out,
               struct err *err);
bool expr_eval_truth(const struct expr *expr, const struct value *variables, bool *out,
                     struct err *err);
/* Takes a whole float too, so that `N / 4` serves as a count where it divides. */
bool expr_eval_i64(const struct expr *expr, const struct value *variables, int64_t *out,
                   struct err *err);
bool expr_eval_double(const struct expr *expr, const struct value *variables, double *out,
                      struct err *err);

#endif
