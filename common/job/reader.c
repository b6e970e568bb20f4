#include "common/job/reader.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

enum {
    MAX_TEXT_BYTES = 4096,
    MAX_LISTED_WORDS = 20
};

/* Places are found only for an error, so that reading need not carry one along. */
static char *path_below(const cJSON *parent, const cJSON *node)
{
    if (parent == node)
        return xstrdup("");
    size_t index = 0;
    for (const cJSON *child = parent->child; child; child = child->next, index++) {
        char *rest = child == node || child->child ? path_below(child, node) : NULL;
        if (!rest)
            continue;
        char *path = cJSON_IsArray(parent) ? xasprintf("[%zu]%s", index, rest)
                                           : xasprintf(".%.200s%s", child->string, rest);
        free(rest);
        return path;
    }
    return NULL;
}

char *reader_place(const cJSON *root, const cJSON *node)
{
    char *path = root ? path_below(root, node) : NULL;
    const char *start = path && path[0] ? path + (path[0] == '.') : "job";
    char *place = text_clean(start, strlen(start), 400);
    free(path);
    return place;
}

static int compare_members(const void *a, const void *b)
{
    return strcmp((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

const cJSON **reader_sorted_members(const cJSON *object)
{
    const cJSON **members = xcalloc(cJSON_GetArraySize(object) + 1, sizeof *members);
    size_t count = 0;
    for (const cJSON *member = cJSON_IsObject(object) ? object->child : NULL; member;
         member = member->next)
        members[count++] = member;
    qsort(members, count, sizeof *members, compare_members);
    return members;
}

bool reader_locate(struct reader *reader, const cJSON *node)
{
    char *place = reader_place(reader->root, node);
    err_prefix(reader->err, "%s", place);
    free(place);
    return false;
}

bool reader_fail(struct reader *reader, const cJSON *node, const char *format, ...)
{
    char message[sizeof reader->err->msg];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    char *clean = text_clean(message, strlen(message), sizeof message);
    err_set(reader->err, ERR_INPUT, "%s", clean);
    free(clean);
    return reader_locate(reader, node);
}

bool reader_unknown(struct reader *reader, const cJSON *node, const char *what, const char *word,
                    const char *const *known, size_t count)
{
    struct buf hint = {0};
    const char *nearest = text_nearest(word, known, count);
    if (nearest)
        buf_printf(&hint, "; did you mean \"%s\"?", nearest);
    for (size_t i = 0; !nearest && count <= MAX_LISTED_WORDS && i < count; i++)
        buf_printf(&hint, "%s%s", i ? ", " : "; expected one of ", known[i]);
    reader_fail(reader, node, "unknown %s \"%.100s\"%s", what, word, buf_text(&hint));
    buf_clear(&hint);
    return false;
}

const cJSON *reader_require(struct reader *reader, const cJSON *object, const char *key)
{
    const cJSON *member = json_get(object, key);
    if (member)
        return member;
    if (object == reader->root)
        err_set(reader->err, ERR_INPUT, "%s: this key is missing", key);
    else
        reader_fail(reader, object, "the key \"%s\" is missing", key);
    return NULL;
}

bool reader_check_keys(struct reader *reader, const cJSON *node, const char *const *keys)
{
    if (!reader_check_map(reader, node, JOB_MAX_ITEMS))
        return false;
    for (const cJSON *member = node ? node->child : NULL; member; member = member->next) {
        size_t i = 0;
        while (keys[i] && strcmp(keys[i], member->string) != 0)
            i++;
        if (!keys[i])
            return reader_unknown(reader, member, "key", member->string, keys, i);
    }
    return true;
}

static bool check_size(struct reader *reader, const cJSON *node, size_t limit)
{
    return (size_t)cJSON_GetArraySize(node) <= limit ||
           reader_fail(reader, node, "has %d entries, and the limit is %zu",
                       cJSON_GetArraySize(node), limit);
}

bool reader_check_map(struct reader *reader, const cJSON *node, size_t limit)
{
    if (node && !cJSON_IsObject(node))
        return reader_fail(reader, node, "must be an object");
    return check_size(reader, node, limit);
}

bool reader_items(struct reader *reader, const cJSON *node, size_t limit, const cJSON **first,
                  size_t *count)
{
    bool is_list = node && cJSON_IsArray(node);
    *first = is_list ? node->child : node;
    *count = is_list ? (size_t)cJSON_GetArraySize(node) : node != NULL;
    return !is_list || check_size(reader, node, limit);
}

bool reader_text(struct reader *reader, const cJSON *node, char **out)
{
    if (!node)
        return true;
    if (!cJSON_IsString(node) || !node->valuestring[0])
        return reader_fail(reader, node, "must be a string that is not empty");
    if (strlen(node->valuestring) > MAX_TEXT_BYTES)
        return reader_fail(reader, node, "is longer than the limit of %d bytes", MAX_TEXT_BYTES);
    for (const char *c = node->valuestring; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return reader_fail(reader, node, "holds a line break or another control character");
    }
    *out = xstrdup(node->valuestring);
    return true;
}

bool reader_path(struct reader *reader, const cJSON *node, char **out)
{
    char *path = NULL;
    if (!reader_text(reader, node, &path))
        return false;
    if (!path)
        return true;
    size_t start = 0, end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    while (start + 2 < end && path[start] == '.' && path[start + 1] == '/')
        start += 1 + strspn(path + start + 1, "/");
    *out = xstrndup(path + start, end - start);
    free(path);
    return true;
}

bool reader_flag(struct reader *reader, const cJSON *node, bool *out)
{
    if (node && !cJSON_IsBool(node))
        return reader_fail(reader, node, "must be true or false, without quotes");
    if (node)
        *out = cJSON_IsTrue(node);
    return true;
}

bool reader_choice(struct reader *reader, const cJSON *node, const char *what,
                   const char *const *names, size_t count, int *out)
{
    if (!node)
        return true;
    if (!cJSON_IsString(node))
        return reader_fail(reader, node, "must be a string, such as \"%s\"", names[0]);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(node->valuestring, names[i]) == 0) {
            *out = (int)i;
            return true;
        }
    }
    return reader_unknown(reader, node, what, node->valuestring, names, count);
}

bool reader_check_name(struct reader *reader, const cJSON *member)
{
    const char *name = member->string;
    if (!text_is_identifier(name))
        return reader_fail(reader, member,
                           "a name must be letters, digits and _, and not begin with a digit");
    if (strlen(name) > JOB_MAX_NAME_BYTES)
        return reader_fail(reader, member, "the name is longer than the limit of %d bytes",
                           JOB_MAX_NAME_BYTES);
    if (strcmp(name, "defined") == 0 || strcmp(name, "ISOTUNE_TUNING") == 0)
        return reader_fail(reader, member, "this name is reserved");
    return true;
}

bool reader_count_work(struct reader *reader, const cJSON *node, const struct expr *expr)
{
    /*
     * Memory counts as work: each character may become a tree node, which is worth this many steps.
     */
    enum {
        STEPS_PER_BYTE = 8
    };
    reader->work += expr_parse_work(expr) + STEPS_PER_BYTE * strlen(expr_text(expr));
    return reader->work <= EXPR_MAX_WORK ||
           reader_fail(reader, node, "the job's expressions together pass the limit of %d steps",
                       EXPR_MAX_WORK);
}

bool reader_expr(struct reader *reader, const cJSON *node, struct expr **out)
{
    if (!node)
        return true;
    struct value value;
    if (cJSON_IsString(node)) {
        *out = expr_parse(node->valuestring, reader->scope, reader->err);
        return *out ? reader_count_work(reader, node, *out) : reader_locate(reader, node);
    }
    if (!value_from_json(node, &value, reader->err))
        return reader_locate(reader, node);
    *out = expr_constant(&value);
    value_clear(&value);
    return true;
}

bool reader_integer_expr(struct reader *reader, const cJSON *node, int64_t low, struct expr **out)
{
    int64_t integer;
    if (!reader_expr(reader, node, out))
        return false;
    if (!node || !expr_is_constant(*out))
        return true;
    if (!expr_eval_i64(*out, NULL, &integer, reader->err))
        return reader_locate(reader, node);
    return integer >= low ||
           reader_fail(reader, node, "is %" PRId64 ", but must be at least %" PRId64, integer, low);
}

bool reader_integer_exprs(struct reader *reader, const cJSON *node, size_t limit, struct expr **out,
                          size_t *count)
{
    const cJSON *item;
    size_t items;
    if (!reader_items(reader, node, limit, &item, &items))
        return false;
    if (count)
        *count = items;
    for (size_t i = 0; i < items; i++, item = item->next) {
        if (!reader_integer_expr(reader, item, 1, &out[i]))
            return false;
    }
    return true;
}

bool reader_value(struct reader *reader, const cJSON *node, struct value *out)
{
    struct expr *expr = NULL;
    if (!node)
        return true;
    if (!cJSON_IsString(node))
        return value_from_json(node, out, reader->err) || reader_locate(reader, node);
    bool ok = reader_expr(reader, node, &expr);
    if (ok && !expr_is_constant(expr))
        ok = reader_fail(reader, node, "cannot depend on a parameter");
    ok = ok && (expr_eval(expr, NULL, out, reader->err) || reader_locate(reader, node));
    expr_free(expr);
    return ok;
}

bool reader_integer(struct reader *reader, const cJSON *node, uint64_t low, uint64_t high,
                    uint64_t *out)
{
    struct value value = {0};
    value_int integer = 0;
    if (!node)
        return true;
    if (!reader_value(reader, node, &value))
        return false;
    bool ok = value.kind != VALUE_BOOL && value_as_int(&value, &integer);
    value_clear(&value);
    if (!ok || integer < low || integer > high)
        return reader_fail(reader, node, "must be a whole number from %" PRIu64 " to %" PRIu64, low,
                           high);
    *out = (uint64_t)integer;
    return true;
}

bool reader_number(struct reader *reader, const cJSON *node, double low, double high, double *out)
{
    struct value value = {0};
    double number = 0;
    if (!node)
        return true;
    if (!reader_value(reader, node, &value))
        return false;
    bool ok = value.kind != VALUE_BOOL && value_as_double(&value, &number) && isfinite(number);
    value_clear(&value);
    if (!ok)
        return reader_fail(reader, node, "must be a number");
    if (number < low || number > high)
        return reader_fail(reader, node, "must be at %s %g", number < low ? "least" : "most",
                           number < low ? low : high);
    *out = number;
    return true;
}

/* A long string counts as the values whose memory it takes. */
static size_t weight_of(const struct value *value)
{
    size_t weight = value->kind == VALUE_STRING ? 1 + strlen(value->string) / sizeof *value : 1;
    for (size_t i = 0; value->kind == VALUE_LIST && i < value->count; i++)
        weight += weight_of(&value->items[i]);
    return weight;
}

bool reader_count_value(struct reader *reader, const cJSON *node, const struct value *value)
{
    reader->value_count += weight_of(value);
    return reader->value_count <= JOB_MAX_VALUES ||
           reader_fail(reader, node, "the parameters and the problem pass the limit of %d values",
                       JOB_MAX_VALUES);
}
