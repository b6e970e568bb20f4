/* Users' names and values as C that always compiles. */
#ifndef ISOTUNE_C_TEXT_H
#define ISOTUNE_C_TEXT_H

#include "common/expr/value.h"

/* Puts '_' for every byte that an identifier cannot hold. */
void c_write_name(struct buf *out, const char *name);
/* The same for a member of a struct, which must not be a keyword or begin with a digit. */
void c_write_member(struct buf *out, const char *name);
/* A string as itself and any other value as its JSON, in a string literal. */
void c_write_quoted(struct buf *out, const struct value *value);
/*
 * As the kernel saw it. But compilers refuse or warn of some characters even in an unused macro, so
 * between quotes those are escaped, and a string that has one elsewhere becomes a literal.
 */
void c_write_value(struct buf *out, const struct value *value);
/* One line of a compiler's response file. */
void c_write_option(struct buf *out, const char *option);

#endif
