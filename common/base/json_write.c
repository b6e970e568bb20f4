/* Tree to text. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/mem.h"
#include "common/base/text.h"

enum {
    MAX_INLINE_ITEMS = 32
};

static void write_escape(struct buf *out, unsigned char c)
{
    static const char raw[] = "\"\\\b\f\n\r\t", escaped[] = "\"\\bfnrt";
    const char *known = strchr(raw, c);
    if (known)
        buf_add(out, (char[]){'\\', escaped[known - raw]}, 2);
    else if (c < 0x80)
        buf_printf(out, "\\u%04x", c);
    else
        text_encode(out, 0xFFFD);
}

static void write_string(struct buf *out, const char *text)
{
    size_t len = text ? strlen(text) : 0, written = 0;
    buf_add(out, "\"", 1);
    for (size_t at = 0; at < len;) {
        unsigned char c = text[at];
        uint32_t code;
        size_t size = c < 0x80 ? c >= ' ' && c != '"' && c != '\\' && c != 0x7F
                               : text_decode(text + at, len - at, &code);
        at += size;
        if (size == 0) {
            buf_add(out, text + written, at - written);
            write_escape(out, c);
            written = ++at;
        }
    }
    if (written < len)
        buf_add(out, text + written, len - written);
    buf_add(out, "\"", 1);
}

static void write_number(struct buf *out, const cJSON *node, enum json_style style)
{
    const char *exact = node->valuestring;
    int64_t integer;
    if (!isfinite(node->valuedouble))
        buf_puts(out, "null");
    else if (exact && style != JSON_CANONICAL)
        buf_puts(out, exact);
    else if (exact && json_is_integer(node))
        buf_puts(out, node->valuedouble == 0 ? "0" : exact);
    else if (json_as_i64(node, &integer))
        buf_printf(out, "%lld", (long long)integer);
    else
        text_write_double(out, node->valuedouble);
}

static int compare_keys(const void *left, const void *right)
{
    const cJSON *a = *(const cJSON *const *)left, *b = *(const cJSON *const *)right;
    return strcmp(a->string ? a->string : "", b->string ? b->string : "");
}

/* A short list of scalars reads better on one line. */
static bool fits_one_line(const cJSON *node)
{
    size_t count = 0;
    for (const cJSON *item = node->child; item; item = item->next)
        if (cJSON_IsObject(node) || item->child || ++count > MAX_INLINE_ITEMS)
            return false;
    return true;
}

static void write_node(struct buf *out, const cJSON *node, enum json_style style, int depth);

static void write_container(struct buf *out, const cJSON *node, enum json_style style, int depth)
{
    bool object = cJSON_IsObject(node), pretty = style == JSON_PRETTY;
    bool lines = pretty && !fits_one_line(node);
    const cJSON **items = xreallocarray(NULL, cJSON_GetArraySize(node), sizeof *items);
    size_t count = 0;
    for (const cJSON *item = node->child; item; item = item->next)
        items[count++] = item;
    if (object && style == JSON_CANONICAL)
        qsort(items, count, sizeof *items, compare_keys);
    buf_puts(out, object ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buf_puts(out, pretty && !lines ? ", " : ",");
        if (lines)
            buf_printf(out, "\n%*s", 2 * depth + 2, "");
        if (object) {
            write_string(out, items[i]->string);
            buf_puts(out, pretty ? ": " : ":");
        }
        write_node(out, items[i], style, depth + 1);
    }
    if (lines)
        buf_printf(out, "\n%*s", 2 * depth, "");
    buf_puts(out, object ? "}" : "]");
    free(items);
}

/* A raw node holds JSON text, which is checked like any other. */
static void write_raw(struct buf *out, const char *text, enum json_style style, int depth)
{
    struct err ignored;
    cJSON *parsed = text ? json_parse(text, strlen(text), &ignored) : NULL;
    write_node(out, parsed, style, depth);
    cJSON_Delete(parsed);
}

static void write_node(struct buf *out, const cJSON *node, enum json_style style, int depth)
{
    switch (node ? node->type & 0xFF : cJSON_NULL) {
    case cJSON_String:
        write_string(out, node->valuestring);
        break;
    case cJSON_Number:
        write_number(out, node, style);
        break;
    case cJSON_Array:
    case cJSON_Object:
        write_container(out, node, style, depth);
        break;
    case cJSON_Raw:
        write_raw(out, node->valuestring, style, depth);
        break;
    default:
        buf_puts(out, cJSON_IsTrue(node) ? "true" : cJSON_IsFalse(node) ? "false" : "null");
    }
}

void json_write(struct buf *out, const cJSON *node, enum json_style style)
{
    write_node(out, node, style, 0);
}

char *json_print(const cJSON *node, enum json_style style)
{
    struct buf out = {0};
    json_write(&out, node, style);
    return buf_take(&out);
}

bool json_equal(const cJSON *a, const cJSON *b)
{
    if (!a || !b)
        return a == b;
    char *a_text = json_print(a, JSON_CANONICAL), *b_text = json_print(b, JSON_CANONICAL);
    bool equal = strcmp(a_text, b_text) == 0;
    free(a_text);
    free(b_text);
    return equal;
}
