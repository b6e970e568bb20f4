/* Files that builds depend on: whole or not at all, and untouched unless their bytes change. */
#ifndef ISOTUNE_WRITE_H
#define ISOTUNE_WRITE_H

#include "common/base/buf.h"
#include "common/base/err.h"

/* Makes the parents, and writes through a link or to a device. NULL or "-" is standard output. */
bool output_write(const char *path, const struct buf *bytes, struct err *err);
/* False for standard output, a pipe or a device. */
bool output_is_replaced(const char *path);
/*
 * Keeps the bytes beside `path`, under a hidden name that holds nothing else, and returns that
 * path for the caller to free. A job's folders bring no hidden files, so it changes no key.
 */
char *output_save_copy(const char *path, const struct buf *bytes, struct err *err);
/* Creates the file or brings its time up to date. */
bool output_touch(const char *path, struct err *err);
/* Whether the file is there with just these bytes. */
bool output_holds(const char *path, const struct buf *bytes);
/* Gives `to` the time of `from`, if it can. */
void output_copy_time(const char *from, const char *to);

#endif
