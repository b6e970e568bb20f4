/* Files packed by gzip. */
#ifndef ISOTUNE_GZIP_H
#define ISOTUNE_GZIP_H

#include "common/base/buf.h"
#include "common/base/err.h"

bool gzip_is_packed(const char *data, size_t len);
/* Appends all of its members to `out`. Damage, or more than `max_bytes`, is ERR_INPUT. */
bool gzip_unpack(const char *data, size_t len, size_t max_bytes, struct buf *out, struct err *err);

#endif
