#include "common/base/text.h"

#include <float.h>
#include <iconv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/buf.h"

enum {
    MAX_COMPARED_WORD = 64
};

static bool is_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}

size_t text_decode(const char *data, size_t len, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char first = data[0];
    *code = first;
    if (first < 0x80)
        return 1;
    size_t size = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
    if (first < 0xC2 || first > 0xF4 || size > len)
        return 0;
    *code &= 0x7FU >> size;
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(data[i]))
            return 0;
        *code = *code << 6 | (data[i] & 0x3F);
    }
    bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code < smallest[size] || *code > 0x10FFFF || surrogate ? 0 : size;
}

void text_encode(struct buf *out, uint32_t code)
{
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    unsigned char bytes[4];
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3F);
    bytes[0] = lead[size] | code;
    buf_add(out, bytes, size);
}

size_t text_cut(const char *data, size_t len, size_t max_bytes)
{
    if (len <= max_bytes)
        return len;
    size_t end = max_bytes;
    while (end > 0 && max_bytes - end < 3 && is_continuation(data[end]))
        end--;
    return end;
}

size_t text_count(const char *data, size_t len)
{
    size_t count = 0;
    for (size_t i = 0; i < len; i++)
        count += !is_continuation(data[i]);
    return count;
}

static bool is_control(uint32_t code)
{
    return (code < 0x20 && code != '\t' && code != '\n') || (code >= 0x7F && code <= 0x9F);
}

char *text_clean(const char *data, size_t len, size_t max_bytes)
{
    struct buf out = {0};
    for (size_t at = 0; at < len;) {
        uint32_t code;
        size_t size = text_decode(data + at, len - at, &code);
        bool replaced = size == 0 || is_control(code);
        if (out.len + (replaced ? 1 : size) > max_bytes)
            break;
        bool ends_line = code == '\r' && at + 1 < len && data[at + 1] == '\n';
        if (!replaced)
            buf_add(&out, data + at, size);
        else if (!ends_line)
            buf_puts(&out, "?");
        at += size ? size : 1;
    }
    return buf_take(&out);
}

bool text_is_utf8(const char *data, size_t len)
{
    for (size_t at = 0, size; at < len; at += size) {
        uint32_t code;
        size = text_decode(data + at, len - at, &code);
        if (size == 0)
            return false;
    }
    return true;
}

bool text_is_word_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

size_t text_word_length(const char *text)
{
    size_t len = 0;
    while (text_is_word_character(text[len]))
        len++;
    return len;
}

size_t text_identifier_length(const char *text)
{
    return *text >= '0' && *text <= '9' ? 0 : text_word_length(text);
}

bool text_is_identifier(const char *text)
{
    return *text && text[text_identifier_length(text)] == '\0';
}

static char folded(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Edits from `a` to `b`, where case is free and swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    unsigned char cost[MAX_COMPARED_WORD + 1][MAX_COMPARED_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0)
                best = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + (folded(a[i - 1]) != folded(b[j - 1])));
            if (i > 1 && j > 1 && folded(a[i - 1]) == folded(b[j - 2]) &&
                folded(a[i - 2]) == folded(b[j - 1]))
                best = least(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = best;
        }
    }
    return cost[a_len][b_len];
}

const char *text_nearest(const char *word, const char *const *known, size_t count)
{
    size_t len = strlen(word), best = len / 3 + 2;
    const char *nearest = NULL;
    for (size_t i = 0; i < count && len <= MAX_COMPARED_WORD; i++) {
        size_t known_len = known[i] ? strlen(known[i]) : 0;
        if (known_len == 0 || known_len > MAX_COMPARED_WORD)
            continue;
        size_t distance = edit_distance(word, len, known[i], known_len);
        if (distance < best && distance <= 3 && distance < least(len, known_len)) {
            best = distance;
            nearest = known[i];
        }
    }
    return nearest;
}

/* `size`, which is not negative, as d.ddde+xx with the fewest digits but perhaps trailing zeros. */
static void format_shortest(char *text, size_t room, double size)
{
    /* If fewer than DBL_DIG digits identify a normal number, they show here, padded with zeros. */
    for (int digits = isnormal(size) ? DBL_DIG : 1;; digits++) {
        snprintf(text, room, "%#.*e", digits - 1, size);
        int exponent;
        if (strtod(text, NULL) == size || digits == DBL_DECIMAL_DIG)
            return;
        /* Doubles lie further apart above a power of two, so the next decimal up may still fit. */
        if (frexp(size, &exponent) == 0.5 && digits > 1 && text[digits] != '9') {
            text[digits]++;
            if (strtod(text, NULL) == size)
                return;
        }
    }
}

void text_write_double(struct buf *out, double value)
{
    static const char zeros[] = "0000000000000000";
    if (!isfinite(value)) {
        buf_puts(out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char text[32], *digits = text + 1;
    format_shortest(text, sizeof text, fabs(value));
    digits[0] = text[0]; /* over the point */
    int count = (int)strcspn(digits, "e"), whole = (int)strtol(digits + count + 1, NULL, 10) + 1;
    while (count > 1 && digits[count - 1] == '0')
        count--;
    digits[count] = '\0';
    buf_puts(out, signbit(value) ? "-" : "");
    if (whole < -3 || whole > 16)
        buf_printf(out, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, whole - 1);
    else if (whole <= 0)
        buf_printf(out, "0.%.*s%s", -whole, zeros, digits);
    else if (whole < count)
        buf_printf(out, "%.*s.%s", whole, digits, digits + whole);
    else
        buf_printf(out, "%s%.*s.0", digits, whole - count, zeros);
}

void text_position(const char *text, size_t offset, int *line, int *column)
{
    size_t line_start = 0;
    *line = 1;
    for (size_t i = 0; i < offset; i++) {
        bool lone_return = text[i] == '\r' && i + 1 < offset && text[i + 1] != '\n';
        if (text[i] == '\n' || lone_return) {
            ++*line;
            line_start = i + 1;
        }
    }
    *column = 1 + (int)text_count(text + line_start, offset - line_start);
}

bool text_blame(const char *text, size_t offset, struct err *err)
{
    int line, column;
    text_position(text, offset, &line, &column);
    return err_prefix(err, "%d:%d", line, column);
}

size_t text_bom_length(const char *text, size_t len)
{
    return len >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

/* Closes the converter. False at a broken character, with all that came before it in `out`. */
static bool convert(iconv_t converter, const char *text, size_t len, struct buf *out)
{
    size_t room = 2 * len;
    char *from = (char *)text, *start = buf_reserve(out, room), *to = start;
    iconv(converter, &from, &len, &to, &room);
    buf_commit(out, to - start);
    iconv_close(converter);
    return len == 0;
}

bool text_decode_file(const char *text, size_t len, struct buf *out, struct err *err)
{
    if (len >= 4 && (memcmp(text, "\xFF\xFE\0\0", 4) == 0 || memcmp(text, "\0\0\xFE\xFF", 4) == 0))
        return err_set(err, ERR_INPUT, "1:1: the file is in UTF-32; save it as UTF-8");
    /* UTF-16 starts with a byte order mark, or with an ASCII character and so with one zero byte.
     */
    bool little = len >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || (text[0] && !text[1]));
    bool big = len >= 2 && (memcmp(text, "\xFE\xFF", 2) == 0 || (!text[0] && text[1]));
    bool whole = true;
    if (little || big) {
        iconv_t converter = iconv_open("UTF-8", little ? "UTF-16LE" : "UTF-16BE");
        if ((intptr_t)converter == -1)
            return err_errno(err, ERR_INPUT,
                             "1:1: iconv cannot read UTF-16; save the file as UTF-8");
        whole = convert(converter, text, len, out);
    } else {
        buf_add(out, text, len);
    }
    buf_drop(out, text_bom_length(out->data, out->len));
    if (whole)
        return true;
    err_set(err, ERR_INPUT, "the file starts as UTF-16, but this character is broken");
    return text_blame(buf_text(out), out->len, err);
}
