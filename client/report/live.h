/* A report that reloads itself in the browser while its file is being rewritten. */
#ifndef ISOTUNE_REPORT_LIVE_H
#define ISOTUNE_REPORT_LIVE_H

#include "common/base/buf.h"

/* Adds the script to a whole page, whose file will be replaced about every `every_s`. */
void report_make_live(struct buf *page, double every_s);

#endif
