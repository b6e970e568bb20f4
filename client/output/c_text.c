#include "client/output/c_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/plan.h"

/* Of C and C++, with a blank on either side of each. */
static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl"
    " char8_t char16_t char32_t co_await co_return co_yield"
    " concept const const_cast consteval constexpr constinit continue decltype default delete do"
    " double dynamic_cast else enum explicit export extern false float for friend goto if inline"
    " int linux long mutable namespace new noexcept not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return short signed sizeof"
    " static static_assert static_cast struct switch template this thread_local throw true try"
    " typedef typeid typename typeof union unix unsigned using virtual void volatile wchar_t while"
    " xor xor_eq NULL ";

void c_write_name(struct buf *out, const char *name)
{
    for (const char *at = name; *at; at++)
        buf_add(out, isalnum((unsigned char)*at) ? at : "_", 1);
}

void c_write_member(struct buf *out, const char *name)
{
    char *word = xasprintf(" %s ", name);
    if (isdigit((unsigned char)name[0]))
        buf_puts(out, "_");
    c_write_name(out, name);
    if (strstr(keywords, word))
        buf_puts(out, "_");
    free(word);
}

static void write_string(struct buf *out, const char *text)
{
    buf_puts(out, "\"");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (strchr("\"\\?", *at))
            buf_printf(out, "\\%c", *at);
        else if (isprint(*at))
            buf_add(out, at, 1);
        else
            buf_printf(out, "\\%03o", *at);
    }
    buf_puts(out, "\"");
}

void c_write_quoted(struct buf *out, const struct value *value)
{
    cJSON *json = value_to_json(value);
    char *text = json_print(json, JSON_COMPACT);
    write_string(out, value->kind == VALUE_STRING ? value->string : text);
    free(text);
    cJSON_Delete(json);
}

/* ASCII, or a letter that C and C++ compilers take in an identifier without a warning. */
static bool is_plain(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0, 0x7f},        {0xaa, 0xaa},     {0xb5, 0xb5},     {0xba, 0xba},     {0xc0, 0xd6},
        {0xd8, 0xf6},     {0xf8, 0x24f},    {0x386, 0x386},   {0x388, 0x38a},   {0x38c, 0x38c},
        {0x38e, 0x3a1},   {0x3a3, 0x3f5},   {0x400, 0x481},   {0x48a, 0x52f},   {0x531, 0x556},
        {0x561, 0x587},   {0x5d0, 0x5ea},   {0x621, 0x64a},   {0x671, 0x6d3},   {0x901, 0x939},
        {0x93e, 0x94d},   {0xe01, 0xe3a},   {0xe40, 0xe4e},   {0x10d0, 0x10fa}, {0x1e00, 0x1eff},
        {0x3041, 0x3096}, {0x30a1, 0x30fa}, {0x30fc, 0x30fc}, {0x4e00, 0x9fa5}, {0xac00, 0xd7a3}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    }
    return false;
}

/* Escapes the other characters between quotes. False if there is one elsewhere. */
static bool write_tokens(struct buf *out, const char *text)
{
    uint32_t code, quote = 0;
    bool is_escaped = false;
    for (size_t left = strlen(text), size; left; text += size, left -= size) {
        if (!(size = text_decode(text, left, &code)) || (!is_plain(code) && (!quote || is_escaped)))
            return false;
        if (is_plain(code))
            buf_add(out, text, size);
        else if (code < 0xa0) /* C has no universal name for these */
            buf_printf(out, "\\302\\%03o", code);
        else
            buf_printf(out, "\\U%08x", code);
        if (!is_escaped && (quote ? code == quote : code == '"' || code == '\''))
            quote = quote ? 0 : code;
        is_escaped = !is_escaped && code == '\\';
    }
    return true;
}

void c_write_value(struct buf *out, const struct value *value)
{
    if (value->kind == VALUE_LIST) {
        buf_puts(out, "{");
        for (size_t i = 0; i < value->count; i++) {
            buf_puts(out, i ? ", " : "");
            c_write_value(out, &value->items[i]);
        }
        buf_puts(out, "}");
        return;
    }
    struct buf seen = {0}, safe = {0};
    plan_write_macro_value(&seen, value);
    if (write_tokens(&safe, buf_text(&seen)))
        buf_puts(out, buf_text(&safe));
    else
        c_write_quoted(out, value);
    buf_clear(&seen);
    buf_clear(&safe);
}

void c_write_option(struct buf *out, const char *option)
{
    for (const char *at = option; *at; at++)
        buf_printf(out, isspace((unsigned char)*at) || strchr("\"'\\", *at) ? "\\%c" : "%c", *at);
    buf_puts(out, "\n");
}
