/* Text to tree: the scan checks, cJSON builds, and a last walk restores numbers and checks keys. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json.h"
#include "common/base/json_scan.h"
#include "common/base/mem.h"
#include "common/base/text.h"

struct member {
    const char *key;
    size_t offset;
};

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static bool check_keys(const struct json_scan *scan, const cJSON *object, size_t index,
                       struct err *err)
{
    if (!object->child || !object->child->next)
        return true;
    struct member *members = xreallocarray(NULL, cJSON_GetArraySize(object), sizeof *members);
    const struct member *repeat = NULL;
    size_t count = 0, mark = index + 1;
    for (const cJSON *item = object->child; item; item = item->next, mark = scan->marks[mark].next)
        members[count++] = (struct member){item->string, scan->marks[mark].start};
    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 1; i < count; i++)
        if (strcmp(members[i - 1].key, members[i].key) == 0 &&
            (!repeat || members[i].offset < repeat->offset))
            repeat = &members[i];
    bool unique = !repeat;
    if (repeat) {
        int line, column;
        char *key = text_clean(repeat->key, strlen(repeat->key), 100);
        text_position(scan->text, repeat[-1].offset, &line, &column);
        err_set(err, ERR_INPUT, "duplicate key \"%s\" (first at %d:%d)", key, line, column);
        text_blame(scan->text, repeat->offset, err);
        free(key);
    }
    free(members);
    return unique;
}

static bool restore_number(const struct json_scan *scan, cJSON *node, size_t index, struct err *err)
{
    const struct json_mark *mark = &scan->marks[index];
    node->valuestring = xstrndup(scan->text + mark->value, mark->end - mark->value);
    cJSON_SetNumberHelper(node, strtod(node->valuestring, NULL));
    if (isfinite(node->valuedouble))
        return true;
    err_set(err, ERR_INPUT, "this number is too large for a 64-bit float");
    return text_blame(scan->text, mark->value, err);
}

static bool finish(const struct json_scan *scan, cJSON *node, size_t index, struct err *err)
{
    if (cJSON_IsNumber(node))
        return restore_number(scan, node, index, err);
    if (cJSON_IsObject(node) && !check_keys(scan, node, index, err))
        return false;
    size_t mark = index + 1;
    for (cJSON *item = node->child; item; item = item->next, mark = scan->marks[mark].next)
        if (!finish(scan, item, mark, err))
            return false;
    return true;
}

static cJSON *build_tree(struct json_scan *scan, struct err *err)
{
    if (!json_scan(scan, err))
        return NULL;
    /* The text is valid, so only a lack of memory can stop cJSON. */
    cJSON *root = xcheck(cJSON_ParseWithLength(scan->plain, scan->len));
    if (finish(scan, root, 0, err))
        return root;
    cJSON_Delete(root);
    return NULL;
}

static cJSON *parse(const char *text, size_t len, bool is_large, struct err *err)
{
    struct json_scan scan = {.text = len ? text : "", .len = len, .is_large = is_large};
    cJSON *root = build_tree(&scan, err);
    json_scan_clear(&scan);
    return root;
}

cJSON *json_parse(const char *text, size_t len, struct err *err)
{
    return parse(text, len, false, err);
}

cJSON *json_parse_large(const char *text, size_t len, struct err *err)
{
    return parse(text, len, true, err);
}

struct document {
    struct buf decoded;
    struct json_scan scan;
};

static cJSON *document_read(struct document *document, const char *text, size_t len,
                            struct err *err)
{
    if (!text_decode_file(text, len, &document->decoded, err))
        return NULL;
    document->scan.text = buf_text(&document->decoded);
    document->scan.len = document->decoded.len;
    document->scan.lenient = true;
    return build_tree(&document->scan, err);
}

static void document_clear(struct document *document)
{
    json_scan_clear(&document->scan);
    buf_clear(&document->decoded);
}

cJSON *json_parse_number(const char *text)
{
    struct err ignored;
    cJSON *number = text ? json_parse(text, strlen(text), &ignored) : NULL;
    if (cJSON_IsNumber(number))
        return number;
    cJSON_Delete(number);
    return NULL;
}

static cJSON *parse_file_text(const char *text, size_t len, bool is_large, struct err *err)
{
    struct document document = {.scan.is_large = is_large};
    cJSON *root = document_read(&document, text, len, err);
    document_clear(&document);
    return root;
}

cJSON *json_parse_file_text(const char *text, size_t len, struct err *err)
{
    return parse_file_text(text, len, false, err);
}

cJSON *json_parse_large_file_text(const char *text, size_t len, struct err *err)
{
    return parse_file_text(text, len, true, err);
}

/* How much of `place` names this child, or 0. Keys may themselves hold dots. */
static size_t step_length(const char *place, const cJSON *child, size_t position)
{
    if (!child->string) {
        char *end = NULL;
        bool here = *place == '[' && strtoull(place + 1, &end, 10) == position && *end == ']';
        return here ? end + 1 - place : 0;
    }
    size_t dot = *place == '.', len = strlen(child->string);
    bool here = strncmp(place + dot, child->string, len) == 0 && strchr(".[", place[dot + len]);
    return here ? dot + len : 0;
}

static size_t find_mark(const struct json_scan *scan, const cJSON *node, size_t index,
                        const char *place)
{
    const cJSON *best = NULL;
    size_t best_mark = 0, best_len = 0, mark = index + 1, position = 0;
    for (const cJSON *item = node->child; item; item = item->next, mark = scan->marks[mark].next) {
        size_t len = step_length(place, item, position++);
        if (len > best_len) {
            best = item;
            best_mark = mark;
            best_len = len;
        }
    }
    return best ? find_mark(scan, best, best_mark, place + best_len) : index;
}

bool json_locate(const char *text, size_t len, const char *place, int *line, int *column)
{
    struct document document = {0};
    struct err ignored;
    cJSON *root = document_read(&document, text, len, &ignored);
    size_t mark = root ? find_mark(&document.scan, root, 0, place) : 0;
    if (mark > 0)
        text_position(document.scan.text, document.scan.marks[mark].start, line, column);
    cJSON_Delete(root);
    document_clear(&document);
    return mark > 0;
}
