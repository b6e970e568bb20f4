/* The functions that an expression can call. Private to this folder. */
#ifndef ISOTUNE_EXPR_BUILTIN_H
#define ISOTUNE_EXPR_BUILTIN_H

#include "common/expr/evaluation.h"

struct call {
    struct evaluation *evaluation;
    const struct builtin *builtin;
    const struct value *args;
    size_t count;
};

struct builtin {
    const char *name;
    size_t min_args, max_args;
    /* `out` is the caller's after success. */
    bool (*apply)(const struct call *call, struct value *out);
    double (*math)(double); /* for entries that share one `apply` */
};

/* Each ends with an entry that has no name. */
extern const struct builtin number_builtins[], list_builtins[];

/* "math.sqrt" and "sqrt" are one function. An unknown name is an error that suggests another. */
const struct builtin *builtin_find(const char *name, struct evaluation *evaluation);
/* Records that the argument is not what the function `needs`. */
void builtin_refuse(const struct call *call, size_t index, const char *needs);
bool builtin_need_integers(const struct call *call);
/* Whether range(arguments) holds `item`, without building it. */
bool builtin_range_contains(const struct call *call, const struct value *item, bool *out);

#endif
