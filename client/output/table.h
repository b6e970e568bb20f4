/* The dispatch table for programs that are not C (docs/workloads.md). It holds no times. */
#ifndef ISOTUNE_TABLE_H
#define ISOTUNE_TABLE_H

#include "client/output/dispatch.h"

void table_write_json(struct buf *out, const struct dispatch *dispatch);
/* A Python module with the same table, and the functions of the header. */
void table_write_module(struct buf *out, const struct dispatch *dispatch);

#endif
