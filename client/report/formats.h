/* Formats of `isotune results` for other tuners and for people. docs/results.md describes them. */
#ifndef ISOTUNE_REPORT_FORMATS_H
#define ISOTUNE_REPORT_FORMATS_H

#include "client/report/grid.h"
#include "client/request.h"

bool report_write_t4(struct buf *out, const struct results *results, struct err *err);
bool report_write_kt_cache(struct buf *out, const struct results *results, struct err *err);
bool report_write_html(struct buf *out, const struct results *results, struct err *err);
/* `answer` is a comparison's, or a workload's whose `configs` are the first of the grid. */
void report_write_grid_html(struct buf *out, const cJSON *answer, const struct grid *grid);

#endif
