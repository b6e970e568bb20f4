#include "common/base/err.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/buf.h"
#include "common/base/text.h"

/* Takes `text`. Messages are built apart from `err` because an argument may be err->msg itself. */
static bool store(struct err *err, enum err_code code, struct buf *text)
{
    static const char ellipsis[] = "...";
    int saved = errno;
    if (text->len >= sizeof err->msg) {
        text->len = text_cut(text->data, text->len, sizeof err->msg - sizeof ellipsis);
        buf_puts(text, ellipsis);
    }
    err->code = code;
    memcpy(err->msg, buf_text(text), text->len + 1);
    buf_clear(text);
    errno = saved;
    return false;
}

bool err_set(struct err *err, enum err_code code, const char *format, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    return store(err, code, &text);
}

bool err_errno(struct err *err, enum err_code code, const char *format, ...)
{
    int cause = errno;
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    buf_printf(&text, ": %s", strerror(cause));
    errno = cause;
    return store(err, code, &text);
}

bool err_prefix(struct err *err, const char *format, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    buf_printf(&text, ": %s", err->msg);
    return store(err, err->code, &text);
}
