/* Text that came from users or their programs. */
#ifndef ISOTUNE_TEXT_H
#define ISOTUNE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/buf.h"
#include "common/base/err.h"

/* A copy of at most `max_bytes`, valid UTF-8, with no control character but tab and newline. */
char *text_clean(const char *data, size_t len, size_t max_bytes);
bool text_is_utf8(const char *data, size_t len);
bool text_is_identifier(const char *text);
/* The known word that `word` is probably a slip for, or NULL. */
const char *text_nearest(const char *word, const char *const *known, size_t count);
/* The length of the identifier that `text` starts with, or 0. */
size_t text_identifier_length(const char *text);
/* A word is ASCII letters, digits and underscores, in any order. */
bool text_is_word_character(char c);
size_t text_word_length(const char *text);

/* The size of the UTF-8 character that `data` starts with, or 0 if it is invalid; len > 0. */
size_t text_decode(const char *data, size_t len, uint32_t *code);
void text_encode(struct buf *out, uint32_t code);
/* The number of characters. */
size_t text_count(const char *data, size_t len);
/* The greatest length, at most `max_bytes`, that splits no character. */
size_t text_cut(const char *data, size_t len, size_t max_bytes);

/* The shortest text that reads back the same, laid out as Python does: 1.0, 1e-05, inf, nan. */
void text_write_double(struct buf *out, double value);

/* Both count from 1; columns count characters. */
void text_position(const char *text, size_t offset, int *line, int *column);
/* Puts "LINE:COLUMN: " before the message, and returns false. */
bool text_blame(const char *text, size_t offset, struct err *err);
/* The size of the UTF-8 byte order mark that `text` starts with, or 0. */
size_t text_bom_length(const char *text, size_t len);
/* Fills the empty `out` with a saved file's text: UTF-16 as UTF-8, and no byte order mark. */
bool text_decode_file(const char *text, size_t len, struct buf *out, struct err *err);

#endif
