/* What the scripts of a workload's or a comparison's page read. */
#ifndef ISOTUNE_REPORT_GRID_DATA_H
#define ISOTUNE_REPORT_GRID_DATA_H

#include "client/report/grid.h"

/*
 * One JSON object: `answer`, less its long lists; `configs`; and `columns`, each being a column's
 * `about` with the index `chosen` in place of its configs, and `cells`. A cell is [config, time_ms]
 * or [config, outcome, detail]. Values are text, as in page_data.h.
 */
void grid_data_write(struct buf *out, const cJSON *answer, const struct grid *grid);

#endif
