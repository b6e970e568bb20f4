/* Reading the logs of gcc, clang, NVRTC, nvcc and linkers, which give no other account. */
#ifndef ISOTUNE_DIAGNOSTICS_H
#define ISOTUNE_DIAGNOSTICS_H

#include <stddef.h>

#include "common/base/err.h"

/* A copy of the line at `*cursor`, which moves past it; NULL at the end. */
char *diagnostics_next_line(const char **cursor);
/* The first line that reports an error, which the caller frees, or NULL. */
char *diagnostics_first_error(const char *log);
/*
 * That line (or `fallback`) without temporary names, offsets and sizes, so that configs that fail
 * for one reason share it, and with the cure where it is known. The caller frees it.
 */
char *diagnostics_detail(const char *log, const char *fallback);
/*
 * For a text on standard input that began with `macros`: if the first error stems from one of
 * them, replaces `*detail` with one that names it.
 */
void diagnostics_name_macro(char **detail, const char *log, const char *macros);
/* Where to start in `log` so that `max_bytes` show the first error, or else the end. */
const char *diagnostics_excerpt(const char *log, size_t max_bytes);
/* False with ERR_MACHINE if the log tells of a full disk, a lack of memory or a kill. */
bool diagnostics_check_machine(const char *log, struct err *err);
/* The last line that is not blank, trimmed; "" if none. The caller frees it. */
char *diagnostics_last_line(const char *log);

#endif
