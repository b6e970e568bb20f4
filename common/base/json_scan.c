#include "common/base/json_scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/mem.h"
#include "common/base/text.h"

#define FAIL_AT(scan, offset, err, ...)                                                            \
    (err_set(err, ERR_INPUT, __VA_ARGS__), text_blame((scan)->text, offset, err))

enum {
    END = -1
};

static int peek(const struct json_scan *scan)
{
    return scan->at < scan->len ? (unsigned char)scan->text[scan->at] : END;
}

static bool take(struct json_scan *scan, const char *word)
{
    size_t len = strlen(word);
    if (scan->len - scan->at < len || memcmp(scan->text + scan->at, word, len) != 0)
        return false;
    scan->at += len;
    return true;
}

static void describe_next(const struct json_scan *scan, struct buf *out)
{
    const char *here = scan->text + scan->at;
    size_t left = scan->len - scan->at, word = 0;
    uint32_t code;
    while (word < left && word < 32 && text_is_word_character(here[word]))
        word++;
    if (left == 0)
        buf_puts(out, "the end of the text");
    else if (!text_decode(here, left, &code))
        buf_printf(out, "the byte 0x%02X, which is not UTF-8", (unsigned char)*here);
    else if (code == '\'' || (code >= 0x2018 && code <= 0x201F))
        buf_puts(out, "another kind of quote (JSON needs straight double quotes)");
    else if (code == '#' || code == '/')
        buf_printf(out, "'%c' (%s)", *here,
                   scan->lenient ? "a comment starts with // or /*" : "no comments are allowed");
    else if (code < ' ' || code > '~')
        buf_printf(out, "the character U+%04X", code);
    else
        buf_printf(out, "'%.*s'", word ? (int)word : 1, here);
}

static bool expected(const struct json_scan *scan, const char *what, struct err *err)
{
    struct buf found = {0};
    describe_next(scan, &found);
    FAIL_AT(scan, scan->at, err, "expected %s, found %s", what, buf_text(&found));
    buf_clear(&found);
    return false;
}

static bool skip_space(struct json_scan *scan, struct err *err)
{
    for (;;) {
        size_t start = scan->at;
        int c = peek(scan);
        if (c == ' ' || c == '\n' || c == '\t' || c == '\r') {
            scan->at++;
            continue;
        }
        if (c != '/' || !scan->lenient)
            return true;
        if (take(scan, "//")) {
            while ((c = peek(scan)) != END && c != '\n' && c != '\r')
                scan->at++;
        } else if (take(scan, "/*")) {
            const char *close = memmem(scan->text + scan->at, scan->len - scan->at, "*/", 2);
            if (!close)
                return FAIL_AT(scan, start, err, "this comment is never closed");
            scan->at = close + 2 - scan->text;
        } else {
            return true;
        }
        memset(scan->plain + start, ' ', scan->at - start);
    }
}

/* The code unit of a \uXXXX escape, or -1. */
static long take_code_unit(struct json_scan *scan)
{
    char digits[5] = "";
    if (!take(scan, "\\u"))
        return -1;
    for (size_t i = 0; i < 4; i++) {
        if (!isxdigit(peek(scan)))
            return -1;
        digits[i] = scan->text[scan->at++];
    }
    return strtol(digits, NULL, 16);
}

static bool scan_escape(struct json_scan *scan, struct err *err)
{
    size_t start = scan->at;
    if (start + 1 < scan->len && scan->text[start + 1] &&
        strchr("\"\\/bfnrt", scan->text[start + 1])) {
        scan->at += 2;
        return true;
    }
    long unit = take_code_unit(scan);
    if (unit < 0)
        return FAIL_AT(scan, start, err, "invalid escape in a string (write a backslash as \\\\)");
    if (unit == 0)
        return FAIL_AT(scan, start, err, "a string cannot hold a NUL (\\u0000)");
    if (unit < 0xD800 || unit > 0xDFFF)
        return true;
    long low = unit < 0xDC00 ? take_code_unit(scan) : -1;
    if (low < 0xDC00 || low > 0xDFFF)
        return FAIL_AT(scan, start, err, "\\u%04lx is half of a surrogate pair", unit);
    return true;
}

static bool scan_character(struct json_scan *scan, struct err *err)
{
    uint32_t code;
    size_t size = text_decode(scan->text + scan->at, scan->len - scan->at, &code);
    if (size == 0)
        return FAIL_AT(scan, scan->at, err, "the byte 0x%02X is not UTF-8", peek(scan));
    if (code < ' ')
        return FAIL_AT(scan, scan->at, err, "unescaped control character U+%04X in a string", code);
    scan->at += size;
    return true;
}

static bool scan_string(struct json_scan *scan, struct err *err)
{
    size_t start = scan->at++;
    for (;;) {
        const unsigned char *text = (const unsigned char *)scan->text;
        size_t at = scan->at;
        while (at < scan->len && text[at] >= ' ' && text[at] < 0x80 && text[at] != '"' &&
               text[at] != '\\')
            at++;
        scan->at = at;
        int c = peek(scan);
        if (c == '"') {
            scan->at++;
            return true;
        }
        if (c == END || c == '\n' || c == '\r')
            return FAIL_AT(scan, start, err, "this string is not closed on its line");
        if (!(c == '\\' ? scan_escape(scan, err) : scan_character(scan, err)))
            return false;
    }
}

static bool scan_digits(struct json_scan *scan, struct err *err)
{
    if (!isdigit(peek(scan)))
        return expected(scan, "a digit", err);
    while (isdigit(peek(scan)))
        scan->at++;
    return true;
}

static bool scan_number(struct json_scan *scan, struct err *err)
{
    size_t start = scan->at;
    take(scan, "-");
    size_t first_digit = scan->at;
    if (!scan_digits(scan, err))
        return false;
    if (scan->text[first_digit] == '0' && scan->at > first_digit + 1)
        return FAIL_AT(scan, start, err, "a number cannot have a leading zero");
    if (take(scan, ".") && !scan_digits(scan, err))
        return false;
    if (take(scan, "e") || take(scan, "E")) {
        scan->at += peek(scan) == '+' || peek(scan) == '-';
        if (!scan_digits(scan, err))
            return false;
    }
    memset(scan->plain + start, ' ', scan->at - start);
    scan->plain[start] = '0';
    return true;
}

static bool scan_value(struct json_scan *scan, size_t start, int depth, struct err *err);

static bool scan_key(struct json_scan *scan, struct err *err)
{
    if (peek(scan) != '"')
        return expected(scan, "a key in double quotes", err);
    if (!scan_string(scan, err) || !skip_space(scan, err))
        return false;
    return take(scan, ":") ? skip_space(scan, err) : expected(scan, "':' after the key", err);
}

static bool scan_container(struct json_scan *scan, int depth, struct err *err)
{
    bool object = peek(scan) == '{';
    const char *close = object ? "}" : "]";
    if (depth >= JSON_MAX_DEPTH)
        return FAIL_AT(scan, scan->at, err, "nested deeper than the limit of %d levels",
                       JSON_MAX_DEPTH);
    scan->at++;
    if (!skip_space(scan, err))
        return false;
    while (!take(scan, close)) {
        size_t start = scan->at;
        if ((object && !scan_key(scan, err)) || !scan_value(scan, start, depth + 1, err) ||
            !skip_space(scan, err))
            return false;
        size_t comma = scan->at;
        if (!take(scan, ","))
            return take(scan, close) || expected(scan, object ? "',' or '}'" : "',' or ']'", err);
        if (!skip_space(scan, err))
            return false;
        if (peek(scan) != *close)
            continue;
        if (!scan->lenient)
            return FAIL_AT(scan, comma, err, "a trailing comma is not allowed");
        scan->plain[comma] = ' ';
    }
    return true;
}

static bool scan_content(struct json_scan *scan, int depth, struct err *err)
{
    int c = peek(scan);
    if (c == '"')
        return scan_string(scan, err);
    if (c == '{' || c == '[')
        return scan_container(scan, depth, err);
    if (c == '-' || isdigit(c))
        return scan_number(scan, err);
    if (take(scan, "true") || take(scan, "false") || take(scan, "null"))
        return true;
    return expected(scan, isalpha(c) ? "true, false, null or text in double quotes" : "a value",
                    err);
}

static bool scan_value(struct json_scan *scan, size_t start, int depth, struct err *err)
{
    if (scan->count == JSON_MAX_NODES && !scan->is_large)
        return FAIL_AT(scan, start, err, "more values than the limit of %d", JSON_MAX_NODES);
    if (scan->count == scan->capacity) {
        scan->capacity = scan->capacity ? 2 * scan->capacity : 32;
        scan->marks = xreallocarray(scan->marks, scan->capacity, sizeof *scan->marks);
    }
    size_t index = scan->count++, value = scan->at;
    if (!scan_content(scan, depth, err))
        return false;
    scan->marks[index] = (struct json_mark){start, value, scan->at, scan->count};
    return true;
}

bool json_scan(struct json_scan *scan, struct err *err)
{
    scan->plain = xmemdup(scan->text, scan->len);
    if (!skip_space(scan, err) || !scan_value(scan, scan->at, 0, err) || !skip_space(scan, err))
        return false;
    return peek(scan) == END || expected(scan, "nothing after the value", err);
}

void json_scan_clear(struct json_scan *scan)
{
    free(scan->plain);
    free(scan->marks);
    *scan = (struct json_scan){0};
}
