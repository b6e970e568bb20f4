/* Candidates as CSV: a column for each parameter, then outcome, times and detail. */
#ifndef ISOTUNE_CSV_H
#define ISOTUNE_CSV_H

#include "client/request.h"

enum {
    CSV_RESULT_COLUMN_COUNT = 7
};
extern const char *const CSV_RESULT_COLUMNS[CSV_RESULT_COLUMN_COUNT];

bool csv_write_results(struct buf *out, const struct results *results, struct err *err);
/* One cell, which is empty for NULL. Text that could be taken for another value is quoted. */
void csv_write_value(struct buf *out, const cJSON *value);
void csv_write_text(struct buf *out, const char *text);
/* Whether text gets one in front: past any of its own, it could be a formula, or is a list. */
bool csv_needs_apostrophe(const char *text);

#endif
