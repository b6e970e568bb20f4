/* A first job for one function of a source. Each draft_*.c adds a part of it. */
#ifndef ISOTUNE_INIT_DRAFT_H
#define ISOTUNE_INIT_DRAFT_H

#include "client/init/trace.h"

#define DRAFT_SCHEMA "job.schema.json"
#define DRAFT_GUESS "GUESS: "
#define DRAFT_EDIT "EDIT: " /* the job is unlikely to work until this line is changed */

/* A member or an item in JSON, with its comment or NULL. */
struct draft_line {
    const char *json, *note;
};

struct draft_lines {
    struct draft_line *items;
    size_t count;
};

struct draft {
    struct tracer tracer;
    struct pool *pool;
    const struct definition *function;
    bool is_cuda;
    struct draft_line name; /* the C++ that names the function */
    struct draft_lines launch, constraints, arguments;
    struct {
        struct formula *items;
        size_t count;
    } scalars, counts;         /* the integers that are passed, and the sizes of the buffers */
    struct formula room[AXES]; /* the most threads for which the shared arrays have a place */
    const char *made_up_size;
    struct buf used; /* every formula that is written */
};

/* How the job file is to name things outside it. */
struct draft_paths {
    const char *source;
    bool has_schema; /* DRAFT_SCHEMA lies beside the job */
    struct string_list include_dirs;
};

/* Appends the job file. */
void draft_write(struct buf *out, const struct outline *outline, const struct definition *function,
                 bool is_cuda, const struct draft_paths *paths);

/* The parts, in their order. */
void draft_parameters(struct draft *draft);
/* Traces what the caller allocates and passes, which decides what may vary with a parameter. */
void draft_problem(struct draft *draft);
/* False if no launch gives it. */
bool draft_block(struct draft *draft);
void draft_launch(struct draft *draft, bool has_block);
void draft_arguments(struct draft *draft);
void draft_constraints(struct draft *draft);

/* As a JSON string. */
const char *draft_quote(struct pool *pool, const char *text);
/* As a JSON number or string. The symbols in it are then written too. */
const char *draft_formula(struct draft *draft, struct formula formula);
bool draft_uses(const struct draft *draft, const struct symbol *symbol);
/* "line 7", or "common.h:7" */
const char *draft_place(const struct draft *draft, const struct lexeme *lexeme);
/* False if it is unknown, or rests on a guessed size that the function is not told. */
bool draft_trusts(const struct draft *draft, struct formula formula);
/* The function's `index`th integer argument that is a size, or an unknown formula. */
struct formula draft_size(const struct draft *draft, size_t index);
/* For a function that is told no size, it is a constant of the job alone. */
struct formula draft_first_size(struct draft *draft);
/* The number of axes along which the kernel reads that built-in. */
int draft_rank(const struct draft *draft, const char *index);
/* The assignment or index in which blockIdx first stands; `name` gets its variable, or NULL. */
struct span draft_index(const struct draft *draft, int axis, const char **name);
/* In a block; unknown for anything but a kernel. */
struct formula draft_threads(const struct draft *draft);
/* Whether the function leads to one of these, which have a space between them. */
bool draft_reaches(const struct draft *draft, const char *words);

#endif
