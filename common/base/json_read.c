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
        json_position(scan->text, repeat[-1].offset, &line, &column);
        err_set(err, ERR_INPUT, "duplicate key \"%s\" (first at %d:%d)", key, line, column);
        json_blame(scan->text, repeat->offset, err);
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
    return json_blame(scan->text, mark->value, err);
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

cJSON *json_parse(const char *text, size_t len, struct err *err)
{
    struct json_scan scan = {.text = len ? text : "", .len = len};
    cJSON *root = build_tree(&scan, err);
    json_scan_clear(&scan);
    return root;
}

static uint32_t code_unit(const unsigned char *bytes, bool big_endian)
{
    return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

static bool decode_utf16(const unsigned char *bytes, size_t len, bool big_endian, struct buf *out,
                         struct err *err)
{
    size_t at = 0;
    for (; at + 1 < len; at += 2) {
        uint32_t code = code_unit(bytes + at, big_endian);
        if (code >= 0xD800 && code <= 0xDFFF) {
            uint32_t low = at + 3 < len ? code_unit(bytes + at + 2, big_endian) : 0;
            if (code >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
                break;
            code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
            at += 2;
        }
        if (at > 0 || code != 0xFEFF)
            text_encode(out, code);
    }
    if (at == len)
        return true;
    err_set(err, ERR_INPUT, "the file starts as UTF-16, but this character is broken");
    return json_blame(buf_text(out), out->len, err);
}

/* Leaves the text in UTF-8 without a byte order mark. */
static bool decode_file(const char *text, size_t len, struct buf *out, struct err *err)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (len >= 4 && (memcmp(text, "\xFF\xFE\0\0", 4) == 0 || memcmp(text, "\0\0\xFE\xFF", 4) == 0))
        return err_set(err, ERR_INPUT, "1:1: the file is in UTF-32; save it as UTF-8");
    if (len >= 2 && (code_unit(bytes, false) == 0xFEFF || (bytes[0] && !bytes[1])))
        return decode_utf16(bytes, len, false, out, err);
    if (len >= 2 && (code_unit(bytes, true) == 0xFEFF || (!bytes[0] && bytes[1])))
        return decode_utf16(bytes, len, true, out, err);
    if (len >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0)
        buf_add(out, text + 3, len - 3);
    else
        buf_add(out, text, len);
    return true;
}

struct document {
    struct buf decoded;
    struct json_scan scan;
};

static cJSON *document_read(struct document *document, const char *text, size_t len,
                            struct err *err)
{
    if (!decode_file(text, len, &document->decoded, err))
        return NULL;
    document->scan = (struct json_scan){
        .text = buf_text(&document->decoded), .len = document->decoded.len, .lenient = true};
    return build_tree(&document->scan, err);
}

static void document_clear(struct document *document)
{
    json_scan_clear(&document->scan);
    buf_clear(&document->decoded);
}

cJSON *json_parse_file_text(const char *text, size_t len, struct err *err)
{
    struct document document = {0};
    cJSON *root = document_read(&document, text, len, err);
    document_clear(&document);
    return root;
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
        json_position(document.scan.text, document.scan.marks[mark].start, line, column);
    cJSON_Delete(root);
    document_clear(&document);
    return mark > 0;
}
