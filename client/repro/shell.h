/* Users' text as words of a command line. */
#ifndef ISOTUNE_SHELL_H
#define ISOTUNE_SHELL_H

#include "common/base/buf.h"

/* Quotes it only where a POSIX shell needs that. */
void shell_write_word(struct buf *out, const char *word);

#endif
