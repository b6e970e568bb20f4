/* The C header of a winner, or of a sweep's winners (docs/commands.md). It holds no times. */
#ifndef ISOTUNE_HEADER_H
#define ISOTUNE_HEADER_H

#include "client/output/winner.h"

/* ERR_INPUT unless `prefix` is NULL, empty or an identifier. */
bool header_check_prefix(const char *prefix, struct err *err);
/* A NULL `prefix` is the job's name. Two things with one macro's name are ERR_INPUT. */
bool header_write(struct buf *out, const struct winner *winners, size_t count, const char *prefix,
                  struct err *err);

/* The part for a sweep: a table and the functions that pick from it, all named `stem`_... */
void header_write_table(struct buf *out, const struct winner *winners, size_t count,
                        const char *stem);

#endif
