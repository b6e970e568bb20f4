/*
 * Follows a value back through variables and calls. Each variable at which it ends, with a number
 * or with nothing that can be known, becomes a constant or a parameter of the job.
 */
#ifndef ISOTUNE_INIT_TRACE_H
#define ISOTUNE_INIT_TRACE_H

#include "client/init/lookup.h"
#include "client/init/symbols.h"

enum purpose {
    FOR_VALUE,
    FOR_TUNING, /* every new symbol is a parameter; otherwise only those that are named like one */
    FOR_COUNT,  /* parameters stand at their defaults, since a buffer's size cannot follow them */
    FOR_EXTENT, /* as FOR_COUNT, and an index in device code gives the elements that it spans */
    FOR_STEP    /* how far an index moves from one block to the next along `axis` */
};

struct tracer {
    const struct outline *outline;
    struct pool *pool;
    const struct frame *target; /* the function to be tuned */
    struct numbering reached;   /* the names that it leads to */
    struct symbols symbols;
    struct formula grid[3], block[3]; /* once they are known */
    int axis;
    int64_t unit_bytes; /* the next sizeof of this value counts as 1, and clears it */
    int depth, steps;
};

struct formula trace(struct tracer *tracer, enum purpose purpose, const struct frame *frame,
                     struct span expression);
struct formula trace_variable(struct tracer *tracer, enum purpose purpose,
                              const struct variable *variable);
/* One dimension of what stands for a dim3. */
struct formula trace_dimension(struct tracer *tracer, enum purpose purpose,
                               const struct frame *frame, struct span expression, int axis);
/* The product of a declarator's array dimensions. */
struct formula trace_length(struct tracer *tracer, const struct frame *frame,
                            const struct declarator *declarator);
/* 0 if it is not known. */
int64_t trace_size_of(struct tracer *tracer, struct type type);
/* The `n` of the first `name < n` or `if (name >= n) return` in the body, or an empty span. */
struct span trace_bound(struct span body, const char *name);
/* Whether it is just that built-in, such as threadIdx.x, or a variable that is set to it. */
bool trace_is_builtin(const struct tracer *tracer, const struct frame *frame, struct span text,
                      const char *name, int axis);
/* False once so much has been followed that the source must be a trap; all is unknown then. */
bool trace_step(struct tracer *tracer);

#endif
