/* C++ arithmetic, rewritten as the expressions of job files. */
#ifndef ISOTUNE_INIT_FORMULA_H
#define ISOTUNE_INIT_FORMULA_H

#include "client/init/span.h"
#include "common/expr/expr.h"

/* All that is made from an unknown formula is unknown. */
struct formula {
    const char *text; /* NULL if it is unknown */
    int looseness;    /* of its outermost operator; 0 if it needs no brackets */
    int degree;       /* the most names that are multiplied */
    bool is_float;
    bool is_fixed;  /* compiled into the code, so that a job cannot change it */
    bool is_frozen; /* a parameter's default stands in it for the parameter */
    bool is_moving; /* it is a step from block to block, so a sum drops the terms that are not */
    const struct formula *per; /* of a step: what it is yet to be divided by, or NULL */
};

struct translator {
    struct pool *pool;
    /* Gets a name with all that follows it, such as a::b<c>(d).e[f]. NULL makes every name 0. */
    struct formula (*name)(void *context, struct span name);
    void *context;
    bool for_extent; /* the result is to be the number of elements that such an index spans */
};

struct formula formula_translate(const struct translator *translator, struct span span);

struct formula formula_name(const char *name);
struct formula formula_integer(struct pool *pool, int64_t value);
/* `sign` is a binary operator of C. Literals are folded. */
struct formula formula_binary(struct pool *pool, struct formula left, const char *sign,
                              struct formula right);
/* As C converts it to a float, or to an integer. */
struct formula formula_cast(struct pool *pool, struct formula formula, bool to_float);
/* min, max or ceil_div. */
struct formula formula_call(struct pool *pool, const char *function, struct formula first,
                            struct formula second);
/* The greater of two extents. */
struct formula formula_wider(struct pool *pool, struct formula a, struct formula b);

/* False unless it is an integer literal. */
bool formula_is_integer(struct formula formula, int64_t *out);
bool formula_is_one(struct formula formula);
bool formula_mentions(struct formula formula, const char *name);
/* False unless it gives a whole number or a truth. */
bool formula_evaluate(const char *text, const struct scope *scope, int64_t *out);

#endif
