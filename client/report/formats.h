/* Formats of `isotune results` for other tuners and for people. docs/reports.md describes them. */
#ifndef ISOTUNE_REPORT_FORMATS_H
#define ISOTUNE_REPORT_FORMATS_H

#include "client/request.h"

bool report_write_t4(struct buf *out, const struct results *results, struct err *err);
bool report_write_kt_cache(struct buf *out, const struct results *results, struct err *err);
bool report_write_html(struct buf *out, const struct results *results, struct err *err);

#endif
