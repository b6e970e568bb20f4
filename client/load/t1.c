/* Lenient access to a T1 file, and messages that name a place in it. */
#include "client/load/t1.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/load/warn.h"
#include "common/base/mem.h"
#include "common/job/reader.h"

enum {
    TEXT_BYTES = 512
};

const cJSON *t1_get(const cJSON *object, const char *key)
{
    const cJSON *member = json_get(object, key);
    if (!member && cJSON_IsObject(object))
        member = cJSON_GetObjectItem(object, key);
    return cJSON_IsNull(member) ? NULL : member;
}

bool t1_recognise(const cJSON *file)
{
    return t1_get(file, "ConfigurationSpace") != NULL;
}

const char *t1_word(const cJSON *object, const char *key)
{
    const char *word = cJSON_GetStringValue(t1_get(object, key));
    return word ? word : "";
}

bool t1_word_is(const cJSON *object, const char *key, const char *word)
{
    return strcasecmp(t1_word(object, key), word) == 0;
}

const cJSON *t1_require(struct t1 *t1, const cJSON *object, const char *key)
{
    const cJSON *member = t1_get(object, key);
    if (!member && object == t1->file)
        err_set(t1->err, ERR_INPUT, "the key \"%s\" is missing", key);
    else if (!member)
        t1_fail(t1, object, "the key \"%s\" is missing", key);
    return member;
}

bool t1_check_list(struct t1 *t1, const cJSON *node, size_t limit)
{
    if (node && !cJSON_IsArray(node))
        return t1_fail(t1, node, "must be a list");
    return (size_t)cJSON_GetArraySize(node) <= limit ||
           t1_fail(t1, node, "has %d entries, and the limit is %zu", cJSON_GetArraySize(node),
                   limit);
}

bool t1_number(const cJSON *node, double *out)
{
    cJSON *unquoted = json_parse_number(cJSON_GetStringValue(node));
    const cJSON *number = unquoted ? unquoted : node;
    bool ok = number && cJSON_IsNumber(number);
    if (ok)
        *out = number->valuedouble;
    cJSON_Delete(unquoted);
    return ok;
}

char *t1_text(const cJSON *node)
{
    return cJSON_IsString(node) ? xstrdup(node->valuestring) : json_print(node, JSON_COMPACT);
}

bool t1_has_parameter(const struct t1 *t1, const char *name)
{
    return json_get(json_get(t1->job, "parameters"), name) != NULL;
}

bool t1_fail(struct t1 *t1, const cJSON *node, const char *format, ...)
{
    char message[TEXT_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return reader_fail(&(struct reader){.root = t1->file, .err = t1->err}, node, "%s", message);
}

void t1_warn(struct t1 *t1, const cJSON *node, const char *format, ...)
{
    char message[TEXT_BYTES], *place = reader_place(t1->file, node);
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    load_warn(t1->warnings, "%s: %s", place, message);
    free(place);
}

void t1_map(struct t1 *t1, const cJSON *node, const char *place_format, ...)
{
    if (!node)
        return;
    char ours[TEXT_BYTES], *theirs = reader_place(t1->file, node);
    va_list args;
    va_start(args, place_format);
    vsnprintf(ours, sizeof ours, place_format, args);
    va_end(args);
    cJSON_AddStringToObject(t1->places, ours, theirs);
    free(theirs);
}
