/* The tokens of C and C++ text, roughly: enough to tell code from comments and strings. */
#ifndef ISOTUNE_TOKEN_H
#define ISOTUNE_TOKEN_H

#include <stdbool.h>
#include <stddef.h>

/* A word, a number, a literal or one other character. `len` is 0 at the end of the text. */
struct token {
    const char *start;
    size_t len;
    bool in_directive;
};

/* Past spaces and comments, but not past the end of the line. */
const char *token_skip_blank(const char *text);
/* The length of the token that `text` starts with; 0 only at the end. */
size_t token_length(const char *text);

struct token token_first(const char *text);
struct token token_next(struct token token);
/* The next one outside the preprocessor's directives. */
struct token token_next_in_code(struct token token);
bool token_is(struct token token, const char *text);
bool token_is_word(struct token token);

/* These two move along one line. The first moves only if that token comes next. */
bool token_accept(const char **at, const char *text);
/* Its `len` is 0 at the end of the line. */
struct token token_take(const char **at);

#endif
