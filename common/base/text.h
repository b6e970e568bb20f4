/* Text that came from users or their programs. */
#ifndef ISOTUNE_TEXT_H
#define ISOTUNE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* A copy of at most `max_bytes`, valid UTF-8, with no control character but tab and newline. */
char *text_clean(const char *data, size_t len, size_t max_bytes);
bool text_is_utf8(const char *data, size_t len);
bool text_is_identifier(const char *text);
/* The known word that `word` is probably a slip for, or NULL. */
const char *text_nearest(const char *word, const char *const *known, size_t count);

#endif
