/* A kernel's arguments: scalars, buffers and tensor maps. */
#include "common/job/reader.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

enum {
    MAX_OFFSET = 1 << 20,
    MAX_OTHER_TYPES = 4
};

bool read_argument_name(struct reader *reader, const cJSON *node, const char *name, size_t *index)
{
    const struct job *job = reader->job;
    const char *names[JOB_MAX_ARGUMENTS];
    if (!name)
        return reader_fail(reader, node, "must be the name of an argument");
    for (*index = 0; *index < job->argument_count; ++*index) {
        names[*index] = job->arguments[*index].name;
        if (strcmp(names[*index], name) == 0)
            return true;
    }
    return reader_unknown(reader, node, "argument", name, names, job->argument_count);
}

bool read_buffer_name(struct reader *reader, const cJSON *node, size_t *index)
{
    return read_argument_name(reader, node, cJSON_GetStringValue(node), index) &&
           (reader->job->arguments[*index].kind == ARGUMENT_BUFFER ||
            reader_fail(reader, node, "%s is not a buffer", node->valuestring));
}

bool read_dtype(struct reader *reader, const cJSON *node, const char *const *others,
                enum dtype *out)
{
    const char *names[DTYPE_COUNT + MAX_OTHER_TYPES];
    size_t count = DTYPE_COUNT;
    if (!cJSON_IsString(node))
        return reader_fail(reader, node, "must be a string, such as \"f32\"");
    if (dtype_from_name(node->valuestring, out))
        return true;
    for (int i = 0; i < DTYPE_COUNT; i++)
        names[i] = dtype_name((enum dtype)i);
    while (*others && count < COUNT_OF(names))
        names[count++] = *others++;
    return reader_unknown(reader, node, "type", node->valuestring, names, count);
}

bool read_scalar(struct reader *reader, const cJSON *node, enum dtype type, struct expr **out)
{
    if (!reader_expr(reader, node, out))
        return false;
    if (!expr_is_constant(*out))
        return true;
    struct value value = {0};
    uint64_t element;
    bool ok = expr_eval(*out, NULL, &value, reader->err) &&
              dtype_store_value(type, &value, &element, reader->err);
    value_clear(&value);
    return ok || reader_locate(reader, node);
}

static bool read_count(struct reader *reader, const cJSON *node, struct argument *buffer)
{
    bool scratch = buffer->role == ROLE_SCRATCH;
    int64_t count;
    if (!reader_integer_expr(reader, node, scratch ? 0 : 1, &buffer->count))
        return false;
    if (!expr_is_constant(buffer->count))
        return scratch ||
               reader_fail(reader, node, "can depend on a parameter only in a scratch buffer");
    if (!expr_eval_i64(buffer->count, NULL, &count, reader->err))
        return reader_locate(reader, node);
    return count <= JOB_MAX_BUFFER_BYTES / (int64_t)dtype_size(buffer->type) ||
           reader_fail(reader, node, "the buffer passes the limit of 2^48 bytes");
}

static bool read_buffer(struct reader *reader, const cJSON *node, struct argument *buffer)
{
    static const char *const ROLES[] = {"in", "out", "inout", "scratch"};
    int role = ROLE_IN;
    uint64_t offset = 0;
    if (!reader_choice(reader, json_get(node, "role"), "role", ROLES, COUNT_OF(ROLES), &role) ||
        !reader_integer(reader, json_get(node, "offset"), 0, MAX_OFFSET, &offset))
        return false;
    buffer->role = (enum role)role;
    buffer->offset = offset;
    return read_count(reader, json_get(node, "count"), buffer) &&
           read_fill(reader, json_get(node, "fill"), buffer);
}

static bool read_swizzle(struct reader *reader, const cJSON *node, struct expr **out)
{
    static const char *const NAMES[] = {"none", "32B", "64B", "128B"};
    static const int BYTES[] = {0, 32, 64, 128};
    const char *text = node ? cJSON_GetStringValue(node) : NAMES[0];
    for (size_t i = 0; text && i < COUNT_OF(NAMES); i++) {
        if (strcmp(text, NAMES[i]) == 0) {
            struct value bytes = value_of_int(BYTES[i]);
            *out = expr_constant(&bytes);
            return true;
        }
    }
    int64_t bytes = 0;
    if (!reader_expr(reader, node, out))
        return false;
    if (expr_is_constant(*out) && !expr_eval_i64(*out, NULL, &bytes, reader->err))
        return reader_locate(reader, node);
    return bytes == 0 || bytes == 32 || bytes == 64 || bytes == 128 ||
           reader_fail(reader, node, "must be 0, 32, 64 or 128");
}

static bool read_tensor_map(struct reader *reader, const cJSON *node, struct argument *map)
{
    const cJSON *of, *dims, *box, *strides = json_get(node, "strides");
    size_t box_count, stride_count;
    if (!reader->job->language->has_device_code)
        return reader_fail(reader, node, "only a cuda job can have a tensor map");
    if (!(of = reader_require(reader, node, "of")) || !read_buffer_name(reader, of, &map->of) ||
        !(dims = reader_require(reader, node, "dims")) ||
        !reader_integer_exprs(reader, dims, COUNT_OF(map->dims), map->dims, &map->rank) ||
        !(box = reader_require(reader, node, "box")) ||
        !reader_integer_exprs(reader, box, COUNT_OF(map->box), map->box, &box_count) ||
        !reader_integer_exprs(reader, strides, COUNT_OF(map->strides), map->strides, &stride_count))
        return false;
    map->type = reader->job->arguments[map->of].type;
    if (map->rank == 0)
        return reader_fail(reader, dims, "must have 1 to 5 entries, the innermost first");
    if (box_count != map->rank)
        return reader_fail(reader, box, "must have %zu entries, like dims", map->rank);
    if (strides && stride_count != map->rank - 1)
        return reader_fail(reader, strides,
                           "must have %zu entries: the bytes of a step in each dimension but the "
                           "innermost",
                           map->rank - 1);
    return read_swizzle(reader, json_get(node, "swizzle"), &map->swizzle);
}

static bool has_type(const cJSON *node, const char *name)
{
    return strcmp(json_string(node, "type", ""), name) == 0;
}

static bool read_kind(struct reader *reader, const cJSON *node, struct argument *argument)
{
    static const char *const OTHER_TYPES[] = {"struct", "tensor_map", "stream", "pointers", NULL};
    static const enum argument_kind KINDS[] = {ARGUMENT_STRUCT, ARGUMENT_TENSOR_MAP,
                                               ARGUMENT_STREAM, ARGUMENT_BUFFER};
    const cJSON *type = reader_require(reader, node, "type");
    if (!type)
        return false;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        argument->kind = KINDS[i];
        if (has_type(node, OTHER_TYPES[i]))
            return true;
    }
    argument->kind = json_get(node, "count") ? ARGUMENT_BUFFER : ARGUMENT_SCALAR;
    if (!read_dtype(reader, type, OTHER_TYPES, &argument->type))
        return false;
    return !json_get(node, "count") != !json_get(node, "value") ||
           reader_fail(reader, node,
                       "needs either \"count\", as a buffer, or \"value\", as a scalar");
}

#define COMMON_KEYS "name", "type", "pass", "symbol"

/* What other arguments may refer to: the name, the kind and the type. */
static bool read_declaration(struct reader *reader, const cJSON *node, struct argument *argument)
{
    static const char *const ANY_KEYS[] = {
        COMMON_KEYS, "value",   "count", "role",    "fill",      "offset", "fields", "of",
        "dims",      "strides", "box",   "swizzle", "tolerance", "order",  "stride", NULL};
    static const char *const KEYS[][11] = {
        [ARGUMENT_SCALAR] = {COMMON_KEYS, "value"},
        [ARGUMENT_BUFFER] = {COMMON_KEYS, "count", "role", "fill", "offset", "tolerance", "order"},
        [ARGUMENT_STRUCT] = {COMMON_KEYS, "fields"},
        [ARGUMENT_TENSOR_MAP] = {COMMON_KEYS, "of", "dims", "strides", "box", "swizzle"},
        [ARGUMENT_STREAM] = {"name", "type", "pass"},
    };
    static const char *const TABLE_KEYS[] = {COMMON_KEYS, "of", "count", "stride", NULL};
    if (has_type(node, "pointers")) {
        argument->type = DTYPE_U64;
        argument->role = ROLE_SCRATCH;
        argument->fill.kind = FILL_POINTERS;
    }
    argument->pass = true;
    if (!reader_check_keys(reader, node, ANY_KEYS) || !reader_require(reader, node, "name") ||
        !reader_text(reader, json_get(node, "name"), &argument->name))
        return false;
    for (const struct argument *other = reader->job->arguments; other < argument; other++) {
        if (strcmp(other->name, argument->name) == 0)
            return reader_fail(reader, json_get(node, "name"), "two arguments are named %.100s",
                               other->name);
    }
    return read_kind(reader, node, argument) &&
           reader_check_keys(reader, node,
                             has_type(node, "pointers") ? TABLE_KEYS : KEYS[argument->kind]) &&
           reader_flag(reader, json_get(node, "pass"), &argument->pass) &&
           reader_text(reader, json_get(node, "symbol"), &argument->symbol);
}

static bool read_contents(struct reader *reader, const cJSON *node, struct argument *argument)
{
    switch (argument->kind) {
    case ARGUMENT_SCALAR:
        return read_scalar(reader, json_get(node, "value"), argument->type, &argument->value);
    case ARGUMENT_BUFFER:
        return has_type(node, "pointers") || read_buffer(reader, node, argument);
    case ARGUMENT_STREAM:
        return true;
    case ARGUMENT_STRUCT:
        return read_struct(reader, node, argument);
    default:
        return read_tensor_map(reader, node, argument);
    }
}

bool read_arguments(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *list = json_get(reader->root, "arguments"), *first;
    size_t count;
    if (list && !cJSON_IsArray(list))
        return reader_fail(reader, list, "must be a list, in the kernel's order");
    if (!reader_items(reader, list, JOB_MAX_ARGUMENTS, &first, &count))
        return false;
    job->arguments = xcalloc(count + 1, sizeof *job->arguments);
    for (const cJSON *item = first; item; item = item->next) {
        if (!read_declaration(reader, item, &job->arguments[job->argument_count++]))
            return false;
    }
    struct argument *argument = job->arguments;
    for (const cJSON *item = first; item; item = item->next) {
        if (!read_contents(reader, item, argument++))
            return false;
    }
    /* Last, since they are held to the sizes of their buffers. */
    argument = job->arguments;
    for (const cJSON *item = first; item; item = item->next, argument++) {
        if (has_type(item, "pointers") && !read_pointers(reader, item, argument))
            return false;
    }
    return true;
}
