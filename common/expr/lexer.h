/* Splits an expression into tokens. Private to this folder. */
#ifndef ISOTUNE_EXPR_LEXER_H
#define ISOTUNE_EXPR_LEXER_H

#include "common/expr/evaluation.h"

enum token_kind {
    TOKEN_END,
    TOKEN_LITERAL,
    TOKEN_NAME,
    TOKEN_SYMBOL, /* an operator, a bracket or a keyword */
    TOKEN_BAD,    /* `evaluation` has the error; no token follows */
};

/* Set `text` (UTF-8) and `evaluation`, zero the rest, and advance to the first token. */
struct lexer {
    const char *text;
    struct evaluation *evaluation;
    enum token_kind kind;
    size_t start, end;
    struct value literal; /* owned until it is taken or the lexer advances */
};

void lexer_advance(struct lexer *lexer);
bool lexer_at(const struct lexer *lexer, const char *symbol);
/* Advances if it is at `symbol`. */
bool lexer_take(struct lexer *lexer, const char *symbol);
/* Records that `what` should have come, unless the token is itself an error. */
void lexer_expected(struct lexer *lexer, const char *what);

#endif
