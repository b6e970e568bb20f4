#include "common/expr/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/expr/operator.h"

static const char *const keywords[] = {"and", "or", "not", "in", "is", "if", "else", "for"};
static const char *const pairs[] = {"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};

/* What people bring from C and from the rest of Python. */
static const struct {
    const char *symbol, *advice;
} hints[] = {
    {"&&", "write 'and'"},
    {"||", "write 'or'"},
    {"!", "write 'not'"},
    {"=", "write '==' to compare"},
    {"is", "write '==' to compare"},
    {"?", "write 'a if condition else b'"},
    {":", "there are no slices or dictionaries"},
    {"{", "write a list in square brackets"},
};

static int digit_value(char c)
{
    if (!isxdigit((unsigned char)c))
        return 16;
    return c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
}

/* Copies digits, dropping an underscore that comes before one. Returns where they end. */
static const char *copy_digits(const char *at, int base, struct buf *out)
{
    for (;; at++) {
        at += *at == '_' && digit_value(at[1]) < base;
        if (digit_value(*at) >= base)
            return at;
        buf_add(out, at, 1);
    }
}

static const char *copy_fraction_and_exponent(const char *at, struct buf *out)
{
    if (*at == '.') {
        buf_add(out, at++, 1);
        if (isdigit((unsigned char)*at))
            at = copy_digits(at, 10, out);
    }
    if (*at != 'e' && *at != 'E')
        return at;
    size_t marker = 1 + (at[1] == '+' || at[1] == '-');
    if (!isdigit((unsigned char)at[marker]))
        return at;
    buf_add(out, at, marker);
    return copy_digits(at + marker, 10, out);
}

static bool convert_number(struct lexer *lexer, const char *digits, int base)
{
    if (base == 10 && strpbrk(digits, ".eE"))
        return operator_float_result(lexer->evaluation, strtod(digits, NULL), true,
                                     &lexer->literal);
    value_int integer = 0;
    for (const char *at = digits; *at && integer <= UINT64_MAX; at++)
        integer = integer * base + digit_value(*at);
    if (base == 10 && digits[0] == '0' && integer != 0)
        return EVALUATION_FAIL(lexer->evaluation, "an integer cannot have a leading zero");
    return operator_integer_result(lexer->evaluation, integer, &lexer->literal);
}

static bool read_number(struct lexer *lexer)
{
    const char *start = lexer->text + lexer->start;
    int prefix = start[0] == '0' ? start[1] | 0x20 : 0;
    int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    struct buf digits = {0};
    const char *end = copy_digits(base == 10 ? start : start + 2, base, &digits);
    if (base == 10)
        end = copy_fraction_and_exponent(end, &digits);
    lexer->end = end - lexer->text;
    bool ok = digits.len > 0 && !isalnum((unsigned char)*end) && *end != '_'
                  ? convert_number(lexer, buf_text(&digits), base)
                  : EVALUATION_FAIL(lexer->evaluation, "malformed number");
    buf_clear(&digits);
    return ok;
}

/* `at` follows the backslash. Returns where the escape ends, or NULL. */
static const char *read_escape(const char *at, struct buf *out)
{
    static const char escaped[] = "\\'\"nrt", raw[] = "\\'\"\n\r\t";
    const char *known = *at ? strchr(escaped, *at) : NULL;
    if (known) {
        buf_add(out, &raw[known - escaped], 1);
        return at + 1;
    }
    size_t digits = *at == 'x' ? 2 : *at == 'u' ? 4 : 0;
    uint32_t code = 0;
    for (size_t i = 1; i <= digits; i++) {
        if (digit_value(at[i]) >= 16)
            return NULL;
        code = code * 16 + digit_value(at[i]);
    }
    if (code == 0 || (code >= 0xD800 && code <= 0xDFFF))
        return NULL;
    text_encode(out, code);
    return at + 1 + digits;
}

static bool read_string(struct lexer *lexer)
{
    const char quote = lexer->text[lexer->start], *at = lexer->text + lexer->start + 1;
    struct buf content = {0};
    while (at && *at && *at != quote) {
        if (*at == '\\')
            at = read_escape(at + 1, &content);
        else
            buf_add(&content, at++, 1);
    }
    if (!at || !*at) {
        buf_clear(&content);
        return EVALUATION_FAIL(lexer->evaluation, "%s",
                               at ? "unclosed string" : "invalid escape in the string");
    }
    lexer->end = at + 1 - lexer->text;
    lexer->literal = (struct value){.kind = VALUE_STRING, .string = buf_take(&content)};
    return true;
}

static bool spells(const struct lexer *lexer, const char *word)
{
    size_t len = lexer->end - lexer->start;
    return strncmp(lexer->text + lexer->start, word, len) == 0 && word[len] == '\0';
}

static enum token_kind read_word(struct lexer *lexer)
{
    lexer->end += text_identifier_length(lexer->text + lexer->end);
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (spells(lexer, keywords[i]))
            return TOKEN_SYMBOL;
    while (lexer->text[lexer->end] == '.') {
        size_t len = text_identifier_length(lexer->text + lexer->end + 1);
        if (len == 0)
            break;
        lexer->end += 1 + len;
    }
    return TOKEN_NAME;
}

static enum token_kind read_token(struct lexer *lexer)
{
    const char *at = lexer->text + lexer->start;
    if (*at == '\0')
        return TOKEN_END;
    if (isdigit((unsigned char)at[*at == '.']))
        return read_number(lexer) ? TOKEN_LITERAL : TOKEN_BAD;
    if (*at == '\'' || *at == '"')
        return read_string(lexer) ? TOKEN_LITERAL : TOKEN_BAD;
    if (text_identifier_length(at) > 0)
        return read_word(lexer);
    lexer->end++;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        lexer->end += strncmp(at, pairs[i], 2) == 0;
    return TOKEN_SYMBOL;
}

void lexer_advance(struct lexer *lexer)
{
    if (lexer->kind == TOKEN_BAD)
        return;
    value_clear(&lexer->literal);
    lexer->end += strspn(lexer->text + lexer->end, " \t\r\n");
    lexer->start = lexer->end;
    lexer->kind = read_token(lexer);
    if (lexer->kind == TOKEN_BAD)
        evaluation_blame(lexer->evaluation, lexer->start);
}

bool lexer_at(const struct lexer *lexer, const char *symbol)
{
    return lexer->kind == TOKEN_SYMBOL && spells(lexer, symbol);
}

bool lexer_take(struct lexer *lexer, const char *symbol)
{
    if (!lexer_at(lexer, symbol))
        return false;
    lexer_advance(lexer);
    return true;
}

void lexer_expected(struct lexer *lexer, const char *what)
{
    if (lexer->kind == TOKEN_BAD)
        return;
    const char *at = lexer->text + lexer->start;
    struct buf found = {0};
    uint32_t code;
    if (lexer->kind == TOKEN_END) {
        buf_puts(&found, "the end");
    } else if (text_decode(at, strlen(at), &code) != 1 || !isprint((int)code)) {
        buf_printf(&found, "the character U+%04X", code);
    } else {
        char *token = text_clean(at, lexer->end - lexer->start, 40);
        buf_printf(&found, "'%s'", token);
        free(token);
    }
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (lexer_at(lexer, hints[i].symbol))
            buf_printf(&found, " (%s)", hints[i].advice);
    err_set(lexer->evaluation->err, ERR_INPUT, "expected %s, found %s", what, buf_text(&found));
    evaluation_blame(lexer->evaluation, lexer->start);
    buf_clear(&found);
}
