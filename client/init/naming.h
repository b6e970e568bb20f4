/* What a name suggests that it is for. Capitals and underscores do not count. */
#ifndef ISOTUNE_INIT_NAMING_H
#define ISOTUNE_INIT_NAMING_H

#include "client/init/span.h"

enum meaning {
    MEANS_THREADS,   /* in a block */
    MEANS_TILE,      /* or any other part of the work that a block takes */
    MEANS_FACTOR,    /* of unrolling or of vectors */
    MEANS_BLOCKS,    /* in a grid */
    MEANS_SM_COUNT,  /* of the device */
    MEANS_SIZE,      /* of the problem */
    MEANS_WORK,      /* how much is computed, so that less would win */
    MEANS_HARDWARE,  /* a fact that no config may change */
    MEANS_OFFSET,    /* safe at 0 */
    MEANS_FEW,       /* a radius, a number of steps, or a choice */
    MEANS_EPSILON,   /* a small float */
    MEANS_CEIL_DIV,  /* a function that divides and rounds up */
    MEANS_ALLOCATOR, /* a function that is given a number of bytes */
    MEANS_LOAD,      /* a function that only reads through its pointer */
    MEANS_STORE,
    MEANS_SETUP
};

bool name_means(const char *name, enum meaning meaning);
/* MEANS_THREADS or MEANS_TILE. */
bool name_means_block(const char *name);
bool names_alike(const char *a, const char *b);

const char *name_of_axis(int axis);
/* The first use of a built-in such as threadIdx along that axis, or NULL. */
const struct lexeme *name_find_builtin(struct span span, const char *name, int axis);

#endif
