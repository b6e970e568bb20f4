#include "common/source/token.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"

enum {
    MAX_RAW_DELIMITER = 16
};

static const char *skip_past(const char *text, const char *end_mark)
{
    const char *found = strstr(text, end_mark);
    return found ? found + strlen(end_mark) : strchr(text, '\0');
}

const char *token_skip_blank(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\f\v\r");
        if (text[0] == '/' && text[1] == '/')
            return strchrnul(text, '\n');
        if (text[0] == '/' && text[1] == '*')
            text = skip_past(text + 2, "*/");
        else if (text[0] == '\\' && (text[1] == '\n' || (text[1] == '\r' && text[2] == '\n')))
            text = strchr(text, '\n') + 1;
        else
            return text;
    }
}

/* A quote that is not closed, as in `#error don't`, ends with its line. */
static const char *skip_literal(const char *c)
{
    char quote = *c++;
    while (*c && *c != '\n' && *c != quote)
        c += c[0] == '\\' && c[1] ? 2 : 1;
    return c + (*c == quote);
}

static const char *skip_raw_string(const char *quote)
{
    char end_mark[MAX_RAW_DELIMITER + 3] = ")";
    size_t len = 0;
    while (len < MAX_RAW_DELIMITER && quote[1 + len] && !strchr("() \\\n\"", quote[1 + len]))
        len++;
    if (quote[1 + len] != '(')
        return skip_literal(quote);
    memcpy(end_mark + 1, quote + 1, len);
    end_mark[1 + len] = '"';
    return skip_past(quote + 2 + len, end_mark);
}

/* An identifier, or a number with its digit separators. */
static size_t word_length(const char *c)
{
    size_t len = 0;
    while (isalnum((unsigned char)c[len]) || c[len] == '_' ||
           (c[len] == '\'' && isdigit((unsigned char)c[0]) && isalnum((unsigned char)c[len + 1])))
        len++;
    return len;
}

size_t token_length(const char *text)
{
    size_t len = word_length(text);
    if (len == 0)
        return *text == '"' || *text == '\'' ? (size_t)(skip_literal(text) - text) : *text != '\0';
    if (text[len] == '"' && text[len - 1] == 'R' && len <= 3 && strspn(text, "uUL8") == len - 1)
        return (size_t)(skip_raw_string(text + len) - text);
    return len;
}

static struct token token_at(const char *text, bool line_start, bool in_directive)
{
    for (text = token_skip_blank(text); *text == '\n'; text = token_skip_blank(text + 1))
        line_start = true;
    return (struct token){text, token_length(text), line_start ? *text == '#' : in_directive};
}

struct token token_first(const char *text)
{
    return token_at(text + text_bom_length(text, strnlen(text, 3)), true, false);
}

struct token token_next(struct token token)
{
    return token_at(token.start + token.len, false, token.in_directive);
}

struct token token_next_in_code(struct token token)
{
    do
        token = token_next(token);
    while (token.len && token.in_directive);
    return token;
}

bool token_is(struct token token, const char *text)
{
    return strncmp(token.start, text, token.len) == 0 && text[token.len] == '\0';
}

bool token_is_word(struct token token)
{
    return isalpha((unsigned char)token.start[0]) || token.start[0] == '_';
}

bool token_accept(const char **at, const char *text)
{
    const char *start = token_skip_blank(*at);
    bool found = token_is((struct token){start, token_length(start), true}, text);
    *at = found ? start + strlen(text) : *at;
    return found;
}

struct token token_take(const char **at)
{
    const char *start = token_skip_blank(*at);
    struct token token = {start, *start == '\n' ? 0 : token_length(start), true};
    *at = start + token.len;
    return token;
}
