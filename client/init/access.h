/* What a function does through a pointer, and what its caller allocated for it. */
#ifndef ISOTUNE_INIT_ACCESS_H
#define ISOTUNE_INIT_ACCESS_H

#include "client/init/trace.h"

/* A use that is not understood counts as both a read and a write. */
struct access {
    bool reads, writes;
    bool accumulates;    /* by atomics */
    bool takes_minimum;  /* by atomicMin */
    bool bounds_a_loop;  /* with what is read */
    bool scatters;       /* what is read says where to write */
    bool needs_positive; /* a root or a logarithm is taken of what is read */
    bool is_per_block;   /* it is written at the block's number */
    bool is_on_host;     /* the target itself, a host function, uses an element */
    struct formula
        extent;           /* the elements that its indices span, if all of them could be followed */
    struct spans indexed; /* the arrays that its elements index, if they have no other use */
};

/* For a parameter of the tracer's target. It follows other names for the pointer, and calls. */
struct access access_of(struct tracer *tracer, const struct lexeme *name);
/* The elements, of that size each, that were allocated for what the parameter is given. */
struct formula access_allocation(struct tracer *tracer, const struct variable *parameter,
                                 int64_t element_bytes);

#endif
