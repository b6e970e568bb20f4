#include "client/output/c_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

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

void c_write_option(struct buf *out, const char *option)
{
    for (const char *at = option; *at; at++)
        buf_printf(out, isspace((unsigned char)*at) || strchr("\"'\\", *at) ? "\\%c" : "%c", *at);
    buf_puts(out, "\n");
}
