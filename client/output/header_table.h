/* The part of a sweep's header that is C and not macros. Every name in it begins with `stem`. */
#ifndef ISOTUNE_HEADER_TABLE_H
#define ISOTUNE_HEADER_TABLE_H

#include "client/output/dispatch.h"

struct header_table {
    struct buf *out;
    const char *stem;
    const struct dispatch *dispatch;
};

/* The structs and their arrays. */
void header_write_table(const struct header_table *table);
/* The functions that choose from them. */
void header_write_functions(const struct header_table *table);

/* As it stands before a name. */
const char *header_type_name(enum column_type type);
/*
 * The initializers of a plan's launches and scratch sizes, each followed by a comma. With no
 * `numbers`, they read an array of that name.
 */
void header_write_plan(const struct header_table *table, const int64_t *numbers);

#endif
