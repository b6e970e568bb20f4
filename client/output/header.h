/* The C header of a winner, or of a sweep's winners (docs/commands.md). It holds no times. */
#ifndef ISOTUNE_HEADER_H
#define ISOTUNE_HEADER_H

#include "client/output/dispatch.h"

/* ERR_INPUT unless `prefix` is NULL, empty or an identifier. */
bool header_check_prefix(const char *prefix, struct err *err);
/*
 * A NULL `prefix` is the job's name. With a `dispatch` it is a sweep's header, and otherwise that
 * of `winner`. Two things with one macro's name are ERR_INPUT.
 */
bool header_write(struct buf *out, const struct winner *winner, const struct dispatch *dispatch,
                  const char *prefix, struct err *err);

#endif
