/* The constants and parameters that a drafted job may come to have. */
#ifndef ISOTUNE_INIT_SYMBOLS_H
#define ISOTUNE_INIT_SYMBOLS_H

#include "client/init/formula.h"
#include "client/init/unit.h"

enum {
    AXES = 3,
    MAX_THREADS = 1024 /* in a block */
};

struct symbol {
    const struct lexeme *origin; /* the variable that it stands for, or NULL */
    const char *member;          /* of that variable, or "" */
    const char *name;
    const char *value;      /* of a parameter, its default */
    const char *values;     /* a parameter's list without brackets, if the source has one */
    struct formula tied_to; /* what stands in its place, if the kernel needs the two equal */
    bool is_parameter;
    bool is_guess;  /* the source does not give the value */
    bool is_size;   /* a guess that symbols_choose_sizes may change */
    bool is_flag;   /* it is 0 or 1 */
    bool is_block;  /* it is the block's only dimension */
    bool is_macro;  /* the source reads it, whether or not the job does */
    bool is_repeat; /* another variable for an earlier parameter, whose name it has */
};

struct symbols {
    struct unit *unit;
    struct symbol **items;
    size_t count;
};

/* With no `name`, it gets one from `wanted` that clashes with nothing in the job or the source. */
struct symbol *symbols_add(struct symbols *symbols, struct symbol symbol, const char *wanted);
/* NULL if there is none. */
struct symbol *symbols_find(const struct symbols *symbols, const struct lexeme *origin,
                            const char *member);
struct symbol *symbols_named(const struct symbols *symbols, const char *name);
bool symbols_has_parameter(const struct symbols *symbols, struct formula formula);
/* At the default config, on the nominal device. */
bool symbols_evaluate(const struct symbols *symbols, struct formula formula, int64_t *out);
/* Gives all guessed sizes one value: the largest with which no count is much over 2^24. */
void symbols_choose_sizes(struct symbols *symbols, const struct formula *counts, size_t count);
/* The values to try, without brackets. */
const char *symbol_values(struct pool *pool, const struct symbol *parameter);

#endif
