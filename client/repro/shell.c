#include "client/repro/shell.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

void shell_write_word(struct buf *out, const char *word)
{
    bool plain = *word != '\0';
    for (const char *at = word; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr("_-+=./,:@", *at);
    buf_puts(out, plain ? "" : "'");
    for (const char *at = word; *at; at++) {
        if (*at == '\'')
            buf_puts(out, "'\\''");
        else
            buf_add(out, at, 1);
    }
    buf_puts(out, plain ? "" : "'");
}
