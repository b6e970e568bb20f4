#include "common/job/macro.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "common/job/plan.h"

/* What keeps the text from standing bare in a #define, or NULL. */
static const char *hazard_in(const char *text)
{
    char last = 0, quote = 0;
    for (const char *c = text; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return "a line break or another control character";
        if (*c != ' ')
            last = *c;
    }
    for (const char *c = text; *c; c++) {
        if (quote && *c == '\\' && c[1])
            c++;
        else if (quote)
            quote = *c == quote ? 0 : quote;
        else if (*c == '"' && c > text && c[-1] == 'R')
            return "a raw string";
        else if (*c == '"' || *c == '\'')
            quote = *c;
        else if (*c == '#' || strncmp(c, "%:", 2) == 0 || strncmp(c, "?\?=", 3) == 0)
            return "a #";
    }
    if (last == '\\' || strstr(text, "?\?/"))
        return "a backslash that would continue the line";
    if (strstr(text, "/*") || strstr(text, "//"))
        return "the start of a comment";
    return quote ? "a quote that is not closed" : NULL;
}

bool macro_check_value(const struct value *value, struct err *err)
{
    if (value->kind == VALUE_NULL)
        return err_set(err, ERR_INPUT, "null cannot be a macro; use a number or a string");
    const char *hazard = value->kind == VALUE_STRING ? hazard_in(value->string) : NULL;
    if (hazard)
        return err_set(err, ERR_INPUT, "a string with %s cannot be a macro", hazard);
    for (size_t i = 0; value->kind == VALUE_LIST && i < value->count; i++) {
        if (!macro_check_value(&value->items[i], err))
            return false;
    }
    return true;
}

static void write_text(struct buf *out, const char *text)
{
    if (!hazard_in(text)) {
        buf_puts(out, text);
        return;
    }
    /* Only command and python jobs have such values, and only their headers come here. */
    buf_puts(out, "\"");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        buf_printf(out, *c < ' ' || *c == 0x7f || strchr("\"\\?", *c) ? "\\%03o" : "%c", *c);
    buf_puts(out, "\"");
}

static void write_number(struct buf *out, const struct value *value)
{
    if (value->kind == VALUE_FLOAT && !isfinite(value->real)) {
        buf_printf(out, "(%s / 0.0)",
                   isnan(value->real) ? "0.0"
                   : value->real < 0  ? "-1.0"
                                      : "1.0");
    } else if (value->kind == VALUE_INT && value->integer == INT64_MIN) {
        buf_puts(out, "(-9223372036854775807LL - 1)");
    } else {
        value_write(out, value);
        if (value->kind == VALUE_INT && value->integer > INT64_MAX)
            buf_puts(out, "ULL");
    }
}

void plan_write_macro_value(struct buf *out, const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        buf_puts(out, "NULL");
        break;
    case VALUE_BOOL:
        buf_puts(out, value->integer ? "1" : "0");
        break;
    case VALUE_INT:
    case VALUE_FLOAT:
        write_number(out, value);
        break;
    case VALUE_STRING:
        write_text(out, value->string);
        break;
    case VALUE_LIST:
        buf_puts(out, "{");
        for (size_t i = 0; i < value->count; i++) {
            buf_puts(out, i ? ", " : "");
            plan_write_macro_value(out, &value->items[i]);
        }
        buf_puts(out, "}");
        break;
    }
}
