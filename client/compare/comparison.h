/* The answer of `compare`, whose members docs/results.md lists. */
#ifndef ISOTUNE_COMPARE_COMPARISON_H
#define ISOTUNE_COMPARE_COMPARISON_H

#include "client/compare/stored.h"
#include "client/report/grid.h"

/* Also fills `grid`. With AXIS_COUNT for `by`, it takes the first axis along which results vary. */
cJSON *comparison_new(const struct stored *stored, enum axis by, struct session *session,
                      struct grid *grid, struct err *err);
/* In blocks of as many columns as fit in `width` characters. */
void comparison_write_text(struct buf *out, const cJSON *comparison, size_t width);

#endif
