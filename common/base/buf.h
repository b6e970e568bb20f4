/* A growing byte string. Zero-initialise it; `data` always ends in a NUL once not NULL. */
#ifndef ISOTUNE_BUF_H
#define ISOTUNE_BUF_H

#include <stdarg.h>
#include <stddef.h>

struct buf {
    char *data;
    size_t len, capacity;
};

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_puts(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
void buf_vprintf(struct buf *buf, const char *format, va_list args)
    __attribute__((format(printf, 2, 0)));
/* Makes room for `len` more bytes and returns it. buf_commit then adds those that were written. */
char *buf_reserve(struct buf *buf, size_t len);
void buf_commit(struct buf *buf, size_t len);
/* Removes the first `len` bytes. */
void buf_drop(struct buf *buf, size_t len);
/* The text, "" when empty. Borrowed until the next change. */
const char *buf_text(const struct buf *buf);
/* Hands the text (never NULL) to the caller and empties the buffer. */
char *buf_take(struct buf *buf);
void buf_clear(struct buf *buf);

#endif
