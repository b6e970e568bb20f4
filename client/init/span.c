#include "client/init/span.h"

#include <ctype.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/source/token.h"

enum {
    MARGIN = 4,
    MAX_ANGLE_STEPS = 400
};

static size_t number_length(const char *text)
{
    size_t len = 1;
    while (text_is_word_character(text[len]) || text[len] == '.' ||
           (text[len] == '\'' && isalnum((unsigned char)text[len + 1])) ||
           ((text[len] == '+' || text[len] == '-') && strchr("eEpP", text[len - 1])))
        len++;
    return len;
}

/* >> is left in two, since it also closes templates. */
static size_t operator_length(const char *text)
{
    static const char *const OPERATORS[] = {
        "<<<", "...", "::", "->", "##", "<<", "<=", ">=", "==", "!=", "&&",
        "||",  "++",  "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="};
    for (size_t i = 0; i < COUNT_OF(OPERATORS); i++)
        if (strncmp(text, OPERATORS[i], strlen(OPERATORS[i])) == 0)
            return strlen(OPERATORS[i]);
    return 1;
}

const char *lexeme_take(struct pool *pool, const char **at)
{
    struct token token = token_take(at);
    if (!token.len)
        return NULL;
    if (isdigit((unsigned char)token.start[token.start[0] == '.']))
        token.len = number_length(token.start);
    else if (token.len == 1)
        token.len = operator_length(token.start);
    *at = token.start + token.len;
    return pool_keep(pool, xstrndup(token.start, token.len));
}

bool lexeme_is(const struct lexeme *lexeme, const char *choices)
{
    for (size_t len; *choices; choices += len + (choices[len] == ' ')) {
        len = (size_t)(strchrnul(choices, ' ') - choices);
        if (*choices == *lexeme->text && !strncmp(choices, lexeme->text, len) && !lexeme->text[len])
            return true;
    }
    return false;
}

bool lexeme_is_word(const struct lexeme *lexeme)
{
    return text_is_identifier(lexeme->text);
}

const struct lexeme *lexeme_after(const struct lexeme *lexeme)
{
    return lexeme + 1 + (lexeme->reach > 0 ? lexeme->reach : 0);
}

const struct lexeme *lexeme_before(const struct lexeme *lexeme)
{
    return lexeme - 1 + (lexeme->reach < 0 ? lexeme->reach : 0);
}

const struct lexeme *lexeme_angle_end(const struct lexeme *lexeme)
{
    int depth = 0;
    for (int step = 0; step < MAX_ANGLE_STEPS && *lexeme->text; step++) {
        depth += lexeme_is(lexeme, "<") - lexeme_is(lexeme, ">");
        if (lexeme->reach < 0 || lexeme_is(lexeme, ";"))
            break;
        if (depth <= 0)
            return step ? lexeme : NULL;
        lexeme = lexeme_after(lexeme);
    }
    return NULL;
}

static bool closes(const struct lexeme *open, const struct lexeme *close)
{
    if (lexeme_is(open, "<<<"))
        return lexeme_is(close, ">") && lexeme_is(close - 1, ">") && lexeme_is(close - 2, ">") &&
               !close[-1].reach && !close[-2].reach;
    return lexeme_is(close, *open->text == '(' ? ")" : *open->text == '[' ? "]" : "}");
}

struct span span_seal(struct pool *pool, struct lexemes lexemes)
{
    size_t total = lexemes.count + 2 * MARGIN, depth = 0;
    struct lexeme *all = pool_keep(pool, xcalloc(total, sizeof *all));
    struct lexeme **open = pool_keep(pool, xcalloc(total, sizeof *open));
    for (size_t i = 0; i < total; i++) {
        struct lexeme *at = &all[i];
        *at =
            i - MARGIN < lexemes.count ? lexemes.items[i - MARGIN] : (struct lexeme){"", "", 0, 0};
        at->reach = 0;
        if (lexeme_is(at, "( [ { <<<")) {
            open[depth++] = at;
        } else if (depth && closes(open[depth - 1], at)) {
            depth--;
            open[depth]->reach = (int)(at - open[depth]);
            at->reach = -open[depth]->reach;
        }
    }
    return (struct span){all + MARGIN, all + MARGIN + lexemes.count};
}

bool span_is_empty(struct span span)
{
    return span.at >= span.end;
}

struct span span_inside(const struct lexeme *open)
{
    const struct lexeme *end =
        open->reach > 0 ? open + open->reach - 2 * lexeme_is(open, "<<<") : lexeme_angle_end(open);
    return end ? (struct span){open + 1, end} : (struct span){open, open};
}

const struct lexeme *span_find(struct span span, const char *choices)
{
    while (span.at < span.end && !lexeme_is(span.at, choices))
        span.at = lexeme_after(span.at);
    return span.at < span.end ? span.at : span.end;
}

bool span_has(struct span span, const char *choices)
{
    while (span.at < span.end && !lexeme_is(span.at, choices))
        span.at++;
    return span.at < span.end;
}

struct spans span_split(struct pool *pool, struct span span, bool types)
{
    struct spans parts = {0};
    for (const struct lexeme *at = span.at; at < span.end; at = lexeme_after(at)) {
        const struct lexeme *angle = lexeme_angle_end(at);
        if (angle && (types || lexeme_is(angle + 1, "( :: {"))) {
            at = angle;
        } else if (lexeme_is(at, ",")) {
            POOL_ADD(pool, parts, ((struct span){span.at, at}));
            span.at = at + 1;
        }
    }
    if (!span_is_empty(span))
        POOL_ADD(pool, parts, span);
    return parts;
}

struct span spans_get(struct spans spans, size_t index)
{
    return index < spans.count ? spans.items[index] : (struct span){0};
}

const char *span_text(struct pool *pool, struct span span)
{
    struct buf text = {0};
    for (const struct lexeme *at = span.at; at < span.end; at++) {
        if (at > span.at && (lexeme_is(at - 1, ",") ||
                             (lexeme_is_word(at - 1) && text_is_word_character(*at->text))))
            buf_puts(&text, " ");
        buf_puts(&text, at->text);
    }
    return pool_keep(pool, buf_take(&text));
}
