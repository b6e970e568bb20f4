/* What a source declares outside its functions, and which calls lead to each function. */
#ifndef ISOTUNE_INIT_OUTLINE_H
#define ISOTUNE_INIT_OUTLINE_H

#include "client/init/unit.h"

/* A variable, a parameter, a field or a template's parameter. */
struct declarator {
    const struct lexeme *name; /* NULL if it has none */
    struct span base, marks;   /* its type; in `int *a, *b`, the marks of b are its star */
    struct span dimensions;    /* as in [2][3] */
    struct span value;         /* after the =, or the brackets of a constructor */
};

struct declarators {
    struct declarator *items;
    size_t count;
};

enum definition_kind {
    DEFINES_KERNEL,
    DEFINES_DEVICE_FUNCTION,
    DEFINES_HOST_FUNCTION,
    DEFINES_STRUCT,
    DEFINES_ENUM,
    DEFINES_ALIAS,   /* `variable.base` is the type */
    DEFINES_VARIABLE /* `variable` */
};

struct definition {
    enum definition_kind kind;
    const struct lexeme *name;
    const char *scope; /* such as "a::b::" */
    struct span whole, body;
    struct declarators templates, parameters;
    struct declarator variable;
    struct definition *namesake; /* the next one of that name */
};

struct outline {
    struct unit *unit;
    struct pool *pool;
    struct {
        struct definition **items;
        size_t count;
    } all, firsts; /* the second by the number of the name */
    struct numbering names;
};

/* One call of a function, or one use of a template. */
struct frame {
    const struct definition *definition;
    const struct frame *caller; /* in which the spans below stand; NULL at file scope */
    struct spans templates, arguments, launch;
    const struct lexeme *call; /* NULL if nothing calls it */
};

void outline_init(struct outline *outline, struct unit *unit);
void outline_clear(struct outline *outline);
/* The first of that name whose kind is from `first` to `last`, or NULL. */
const struct definition *outline_find(const struct outline *outline, const char *name,
                                      enum definition_kind first, enum definition_kind last);
/* Adds the names in a definition, in those that they name, and so on. */
void outline_reach(const struct outline *outline, const struct definition *from,
                   struct numbering *reached);
/* The declarators of one statement, which has no semicolon. None if it declares nothing. */
struct declarators outline_declaration(struct pool *pool, struct span statement);

/* For the name at `call`, with the template arguments, launch and arguments that follow it. */
struct frame *outline_frame(struct pool *pool, const struct definition *callee,
                            const struct lexeme *call, const struct frame *caller);
/* The function's first call, in the first call of its caller, and so on. */
const struct frame *outline_first_call(const struct outline *outline,
                                       const struct definition *function);

#endif
