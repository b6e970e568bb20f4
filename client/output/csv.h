/* Candidates as CSV: a column for each parameter, then outcome, times and detail. */
#ifndef ISOTUNE_CSV_H
#define ISOTUNE_CSV_H

#include "client/request.h"

bool csv_write_results(struct buf *out, const struct results *results, struct err *err);
/* One cell. Text that a spreadsheet would take for a formula gets an apostrophe in front. */
void csv_write_text(struct buf *out, const char *text);

#endif
