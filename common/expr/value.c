#include "common/expr/value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

struct value value_of_int(value_int integer)
{
    return (struct value){.kind = VALUE_INT, .integer = integer};
}

struct value value_of_float(double real)
{
    return (struct value){.kind = VALUE_FLOAT, .real = real};
}

struct value value_copy(const struct value *value)
{
    struct value copy = *value;
    if (value->kind == VALUE_STRING)
        copy.string = xstrdup(value->string);
    if (value->kind == VALUE_LIST) {
        copy.items = xcalloc(value->count, sizeof *copy.items);
        for (size_t i = 0; i < value->count; i++)
            copy.items[i] = value_copy(&value->items[i]);
    }
    return copy;
}

void value_clear(struct value *value)
{
    if (value->kind == VALUE_STRING)
        free(value->string);
    if (value->kind == VALUE_LIST) {
        for (size_t i = 0; i < value->count; i++)
            value_clear(&value->items[i]);
        free(value->items);
    }
    *value = (struct value){0};
}

bool value_same(const struct value *a, const struct value *b)
{
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case VALUE_NULL:
        return true;
    case VALUE_FLOAT:
        return a->real == b->real ? !signbit(a->real) == !signbit(b->real)
                                  : isnan(a->real) && isnan(b->real);
    case VALUE_STRING:
        return strcmp(a->string, b->string) == 0;
    case VALUE_LIST:
        for (size_t i = 0; i < a->count && i < b->count; i++)
            if (!value_same(&a->items[i], &b->items[i]))
                return false;
        return a->count == b->count;
    default:
        return a->integer == b->integer;
    }
}

bool value_truth(const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        return false;
    case VALUE_FLOAT:
        return value->real != 0;
    case VALUE_STRING:
        return value->string[0] != '\0';
    case VALUE_LIST:
        return value->count > 0;
    default:
        return value->integer != 0;
    }
}

bool value_as_double(const struct value *value, double *out)
{
    if (value->kind == VALUE_FLOAT)
        *out = value->real;
    else if (value->kind != VALUE_INT && value->kind != VALUE_BOOL)
        return false;
    else
        *out =
            value->integer < 0 ? (double)(int64_t)value->integer : (double)(uint64_t)value->integer;
    return true;
}

bool value_as_int(const struct value *value, value_int *out)
{
    if (value->kind == VALUE_INT || value->kind == VALUE_BOOL)
        *out = value->integer;
    else if (value->kind == VALUE_FLOAT && value->real >= -0x1p63 && value->real < 0x1p64 &&
             value->real == floor(value->real))
        *out = (value_int)value->real;
    else
        return false;
    return true;
}

static bool number_from_json(const cJSON *node, struct value *out, struct err *err)
{
    int64_t small;
    uint64_t large;
    if (!json_is_integer(node))
        *out = value_of_float(node->valuedouble);
    else if (json_as_i64(node, &small))
        *out = value_of_int(small);
    else if (json_as_u64(node, &large))
        *out = value_of_int(large);
    else
        return err_set(err, ERR_INPUT, "the integer %.40s does not fit in 64 bits",
                       node->valuestring);
    return true;
}

static bool list_from_json(const cJSON *node, struct value *out, struct err *err)
{
    out->kind = VALUE_LIST;
    out->items = xcalloc(cJSON_GetArraySize(node), sizeof *out->items);
    out->count = 0;
    for (const cJSON *item = node->child; item; item = item->next) {
        if (!value_from_json(item, &out->items[out->count++], err)) {
            value_clear(out);
            return false;
        }
    }
    return true;
}

bool value_from_json(const cJSON *node, struct value *out, struct err *err)
{
    *out = (struct value){0};
    if (cJSON_IsNumber(node))
        return number_from_json(node, out, err);
    if (cJSON_IsArray(node))
        return list_from_json(node, out, err);
    if (cJSON_IsBool(node))
        *out = (struct value){.kind = VALUE_BOOL, .integer = cJSON_IsTrue(node) != 0};
    else if (cJSON_IsString(node))
        *out = (struct value){.kind = VALUE_STRING, .string = xstrdup(node->valuestring)};
    else if (!cJSON_IsNull(node))
        return err_set(err, ERR_INPUT, "expected a number, string, boolean, null or list, found %s",
                       node ? "an object" : "nothing");
    return true;
}

cJSON *value_to_json(const struct value *value)
{
    switch (value->kind) {
    case VALUE_BOOL:
        return xcheck(cJSON_CreateBool(value->integer != 0));
    case VALUE_INT:
        return value->integer < 0 ? json_new_integer((int64_t)value->integer)
                                  : json_new_unsigned((uint64_t)value->integer);
    case VALUE_FLOAT:
        return json_new_number(value->real);
    case VALUE_STRING:
        return xcheck(cJSON_CreateString(value->string));
    case VALUE_LIST: {
        cJSON *array = xcheck(cJSON_CreateArray());
        for (size_t i = 0; i < value->count; i++)
            cJSON_AddItemToArray(array, value_to_json(&value->items[i]));
        return array;
    }
    default:
        return xcheck(cJSON_CreateNull());
    }
}

static void write_quoted(struct buf *out, const char *text)
{
    static const char raw[] = "\\'\n\r\t", escaped[] = "\\'nrt";
    buf_puts(out, "'");
    for (; *text; text++) {
        const char *known = strchr(raw, *text);
        if (known)
            buf_printf(out, "\\%c", escaped[known - raw]);
        else if ((unsigned char)*text < ' ' || *text == 0x7F)
            buf_printf(out, "\\x%02x", *text);
        else
            buf_add(out, text, 1);
    }
    buf_puts(out, "'");
}

void value_write(struct buf *out, const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        buf_puts(out, "None");
        break;
    case VALUE_BOOL:
        buf_puts(out, value->integer ? "True" : "False");
        break;
    case VALUE_INT:
        buf_printf(out, "%s%llu", value->integer < 0 ? "-" : "",
                   (unsigned long long)(value->integer < 0 ? -value->integer : value->integer));
        break;
    case VALUE_FLOAT:
        text_write_double(out, value->real);
        break;
    case VALUE_STRING:
        write_quoted(out, value->string);
        break;
    case VALUE_LIST:
        buf_puts(out, "[");
        for (size_t i = 0; i < value->count; i++) {
            buf_puts(out, i ? ", " : "");
            value_write(out, &value->items[i]);
        }
        buf_puts(out, "]");
    }
}
