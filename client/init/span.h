/* C++ text as arrays of whole tokens, with their brackets paired. */
#ifndef ISOTUNE_INIT_SPAN_H
#define ISOTUNE_INIT_SPAN_H

#include <stdbool.h>

#include "client/init/pool.h"

/* Unlike a struct token, it may be an operator of several characters or a number with a point. */
struct lexeme {
    const char *text, *file;
    int line;
    int reach; /* from ( [ { or <<< to its partner, and back; else 0 */
};

struct lexemes {
    struct lexeme *items;
    size_t count;
};

/* Four empty lexemes lie before and after each sealed array, so neighbours may be read freely. */
struct span {
    const struct lexeme *at, *end;
};

struct spans {
    struct span *items;
    size_t count;
};

/* The next lexeme of the line that `at` is in, or NULL at its end. */
const char *lexeme_take(struct pool *pool, const char **at);
/* Whether it is one of `choices`, which have a space between them. */
bool lexeme_is(const struct lexeme *lexeme, const char *choices);
bool lexeme_is_word(const struct lexeme *lexeme);
/* The next or the previous one that is not inside a pair of brackets that this one has. */
const struct lexeme *lexeme_after(const struct lexeme *lexeme);
const struct lexeme *lexeme_before(const struct lexeme *lexeme);
/* The > that closes this <, or NULL. */
const struct lexeme *lexeme_angle_end(const struct lexeme *lexeme);

/* A copy with its brackets paired. */
struct span span_seal(struct pool *pool, struct lexemes lexemes);
bool span_is_empty(struct span span);
/* What an opening bracket or a < encloses; empty for anything else. */
struct span span_inside(const struct lexeme *open);
/* The first of `choices` outside all brackets, or else the end. */
const struct lexeme *span_find(struct span span, const char *choices);
/* Whether one of `choices` is there at any depth. */
bool span_has(struct span span, const char *choices);
/* At its commas. In a list of `types` every < opens template arguments. */
struct spans span_split(struct pool *pool, struct span span, bool types);
/* Empty if there is no such item. */
struct span spans_get(struct spans spans, size_t index);
const char *span_text(struct pool *pool, struct span span);

#endif
