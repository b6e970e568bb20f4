/* Looking into trees and building them. */
#include "common/base/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

cJSON *json_copy(const cJSON *node)
{
    return node ? xcheck(cJSON_Duplicate(node, true)) : NULL;
}

cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_string(const cJSON *object, const char *key, const char *fallback)
{
    const char *text = cJSON_GetStringValue(json_get(object, key));
    return text ? text : fallback;
}

double json_number(const cJSON *object, const char *key, double fallback)
{
    const cJSON *node = json_get(object, key);
    return node && cJSON_IsNumber(node) ? node->valuedouble : fallback;
}

int64_t json_integer(const cJSON *object, const char *key, int64_t fallback)
{
    int64_t value;
    return json_as_i64(json_get(object, key), &value) ? value : fallback;
}

bool json_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

bool json_is_integer(const cJSON *node)
{
    if (!node || !cJSON_IsNumber(node))
        return false;
    if (node->valuestring)
        return !strpbrk(node->valuestring, ".eE");
    return fabs(node->valuedouble) <= 0x1p53 && node->valuedouble == floor(node->valuedouble);
}

bool json_as_i64(const cJSON *node, int64_t *out)
{
    if (!json_is_integer(node))
        return false;
    errno = 0;
    int64_t value =
        node->valuestring ? strtoll(node->valuestring, NULL, 10) : (int64_t)node->valuedouble;
    if (errno != 0)
        return false;
    *out = value;
    return true;
}

bool json_as_u64(const cJSON *node, uint64_t *out)
{
    if (!json_is_integer(node) || node->valuedouble < 0)
        return false;
    errno = 0;
    uint64_t value =
        node->valuestring ? strtoull(node->valuestring, NULL, 10) : (uint64_t)node->valuedouble;
    if (errno != 0)
        return false;
    *out = value;
    return true;
}

/* Takes `text`. */
static cJSON *new_exact(double value, char *text)
{
    cJSON *node = xcheck(cJSON_CreateNumber(value));
    node->valuestring = text;
    return node;
}

cJSON *json_new_integer(int64_t value)
{
    return new_exact((double)value, xasprintf("%lld", (long long)value));
}

cJSON *json_new_unsigned(uint64_t value)
{
    return new_exact((double)value, xasprintf("%llu", (unsigned long long)value));
}

cJSON *json_new_number(double value)
{
    struct buf text = {0};
    if (!isfinite(value))
        return xcheck(cJSON_CreateNull());
    text_write_double(&text, value);
    return new_exact(value, buf_take(&text));
}

cJSON *json_set(cJSON *object, const char *key, cJSON *item)
{
    if (!item)
        return NULL;
    cJSON *old = json_get(object, key);
    if (!old) {
        cJSON_AddItemToObject(object, key, item);
    } else if (old != item) {
        /* Not cJSON's replacement by key, which frees the item's name before it reads `key`. */
        char *name = xstrdup(key);
        if (!(item->type & cJSON_StringIsConst))
            free(item->string);
        item->string = name;
        item->type &= ~cJSON_StringIsConst;
        cJSON_ReplaceItemViaPointer(object, old, item);
    }
    return item;
}

cJSON *json_ensure_array(cJSON *object, const char *key)
{
    cJSON *array = json_get(object, key);
    return cJSON_IsArray(array) ? array : json_set(object, key, cJSON_CreateArray());
}

void json_set_all(cJSON *object, const cJSON *members)
{
    const cJSON *member;
    cJSON_ArrayForEach (member, members)
        json_set(object, member->string, json_copy(member));
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    if (text)
        json_set(object, key, xcheck(cJSON_CreateString(text)));
}

void json_set_integer(cJSON *object, const char *key, int64_t value)
{
    json_set(object, key, json_new_integer(value));
}

void json_set_number(cJSON *object, const char *key, double value)
{
    json_set(object, key, json_new_number(value));
}

void json_set_flag(cJSON *object, const char *key, bool value)
{
    json_set(object, key, xcheck(cJSON_CreateBool(value)));
}
