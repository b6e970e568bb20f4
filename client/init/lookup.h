/* What a name in a function stands for: a variable, and the type that it has. */
#ifndef ISOTUNE_INIT_LOOKUP_H
#define ISOTUNE_INIT_LOOKUP_H

#include "client/init/outline.h"
#include "common/job/dtype.h"

struct variable {
    enum {
        VARIABLE_LOCAL,
        VARIABLE_PARAMETER,
        VARIABLE_TEMPLATE,
        VARIABLE_GLOBAL,
        VARIABLE_MACRO
    } kind;
    struct declarator declarator;
    const struct frame *owner;
    struct span value; /* its first: the initialiser, an assignment or the caller's argument */
    const struct frame *frame; /* in which `value` stands */
};

struct type {
    enum {
        TYPE_UNKNOWN,
        TYPE_VOID,
        TYPE_NUMBER, /* or a vector of them, such as float4 */
        TYPE_STRUCT,
        TYPE_STREAM
    } kind;
    enum dtype dtype;
    int lanes;
    const struct frame *record; /* of a struct */
    int pointers;
    bool is_const; /* what it points to */
    bool is_enum;
};

/* As it is seen from the place of `name`. `frame` is NULL at file scope. */
bool lookup_variable(const struct outline *outline, const struct frame *frame,
                     const struct lexeme *name, struct variable *out);
/* A static member of a struct. */
bool lookup_member(const struct outline *outline, const struct frame *record, const char *name,
                   struct variable *out);
struct variable lookup_parameter(const struct frame *frame, size_t index);
struct variable lookup_template(const struct frame *frame, size_t index);
/* What is first assigned to the variable, or to its `member`; empty if nothing is. */
struct span lookup_assignment(const struct variable *variable, const char *member);
/* The data members of a struct. */
struct declarators lookup_fields(struct pool *pool, const struct definition *record);

struct type lookup_type(const struct outline *outline, const struct frame *frame, struct span text);
/* Without its array dimensions. */
struct type lookup_declared_type(const struct outline *outline, const struct frame *frame,
                                 const struct declarator *declarator);
/* A template's type argument as C++ that is valid at file scope, or NULL if nothing gives it. */
const char *lookup_type_argument(const struct outline *outline, const struct frame *frame,
                                 size_t index);

#endif
