/* A struct's fields. Arrays and inner structs are flattened, each element to a field of its own. */
#include "common/job/reader.h"

#include <string.h>

#include "common/base/mem.h"

enum {
    POINTER_BYTES = 8
};

struct extent {
    size_t end, alignment;
};

struct packer {
    struct reader *reader;
    struct argument *argument;
    size_t entry; /* of the outermost list */
};

static bool is_pointer_type(const char *type)
{
    return strcmp(type, "pointer") == 0 || strcmp(type, "ptr") == 0 ||
           strcmp(type, "buffer") == 0 || strchr(type, '*');
}

/* The member that names a field's buffer, in any of the ways that people write it. */
static const cJSON *pointer_target(const cJSON *node)
{
    static const char *const KEYS[] = {"of", "buffer", "pointer", "to"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (json_get(node, KEYS[i]))
            return json_get(node, KEYS[i]);
    }
    if (!is_pointer_type(json_string(node, "type", "")))
        return NULL;
    return json_get(node, json_get(node, "value") ? "value" : "name");
}

/* Returns the member's offset. */
static size_t place(struct extent *extent, size_t bytes, size_t alignment)
{
    size_t offset = round_up(extent->end, alignment);
    extent->end = offset + bytes;
    extent->alignment = alignment > extent->alignment ? alignment : extent->alignment;
    return offset;
}

/* `node` is a value, or for a pointer the name of a buffer. */
static bool add_field(struct packer *packer, const cJSON *node, enum dtype type, bool is_pointer,
                      struct extent *extent)
{
    struct argument *argument = packer->argument;
    size_t count = argument->field_count, size = is_pointer ? POINTER_BYTES : dtype_size(type);
    if (count == JOB_MAX_ITEMS)
        return reader_fail(packer->reader, node, "the struct passes the limit of %d elements",
                           JOB_MAX_ITEMS);
    if ((count & (count - 1)) == 0)
        argument->fields =
            xreallocarray(argument->fields, count ? 2 * count : 1, sizeof(struct field));
    struct field *field = &argument->fields[argument->field_count++];
    *field =
        (struct field){.entry = packer->entry, .offset = place(extent, size, size), .type = type};
    return is_pointer ? read_buffer_name(packer->reader, node, &field->buffer)
                      : read_scalar(packer->reader, node, type, &field->value);
}

/* `values` is a list with an item for each element, or one value for all `count` of them. */
static bool add_elements(struct packer *packer, const cJSON *node, const cJSON *values,
                         enum dtype type, bool is_pointer, struct extent *extent)
{
    bool is_list = cJSON_IsArray(values);
    uint64_t listed = is_list ? (uint64_t)cJSON_GetArraySize(values) : 1, count = listed;
    if (!reader_integer(packer->reader, json_get(node, "count"), 1, JOB_MAX_ITEMS, &count))
        return false;
    if (listed == 0)
        return reader_fail(packer->reader, values, "is empty");
    if (is_list && listed != count)
        return reader_fail(packer->reader, values, "has %d entries, but the count is %d",
                           (int)listed, (int)count);
    const cJSON *item = is_list ? values->child : values;
    for (; count > 0; count--, item = is_list ? item->next : item) {
        if (!add_field(packer, item, type, is_pointer, extent))
            return false;
    }
    return true;
}

static bool read_members(struct packer *packer, const cJSON *node, bool outermost,
                         struct extent *extent);

static bool read_inner_struct(struct packer *packer, const cJSON *node, struct extent *outer)
{
    static const char *const KEYS[] = {"name", "type", "fields", NULL};
    struct argument *argument = packer->argument;
    struct extent inner;
    size_t first = argument->field_count;
    if (!reader_check_keys(packer->reader, node, KEYS) ||
        !read_members(packer, node, false, &inner))
        return false;
    size_t offset = place(outer, inner.end, inner.alignment);
    for (size_t i = first; i < argument->field_count; i++)
        argument->fields[i].offset += offset;
    return true;
}

static bool read_member(struct packer *packer, const cJSON *node, struct extent *extent)
{
    static const char *const KEYS[] = {"name",   "type",    "value", "count", "of",
                                       "buffer", "pointer", "to",    NULL};
    static const char *const OTHER_TYPES[] = {"pointer", "struct", NULL};
    struct reader *reader = packer->reader;
    enum dtype type = DTYPE_U64;
    if (strcmp(json_string(node, "type", ""), "struct") == 0)
        return read_inner_struct(packer, node, extent);
    if (!reader_check_keys(reader, node, KEYS))
        return false;
    const cJSON *target = pointer_target(node), *value = json_get(node, "value");
    if (target && value && value != target)
        return reader_fail(reader, value, "a field has a value or a buffer, not both");
    if (target)
        return add_elements(packer, node, target, type, true, extent);
    if (is_pointer_type(json_string(node, "type", "")))
        return reader_require(reader, node, "of");
    return reader_require(reader, node, "type") &&
           read_dtype(reader, json_get(node, "type"), OTHER_TYPES, &type) &&
           reader_require(reader, node, "value") &&
           add_elements(packer, node, value, type, false, extent);
}

static bool read_members(struct packer *packer, const cJSON *node, bool outermost,
                         struct extent *extent)
{
    const cJSON *list = reader_require(packer->reader, node, "fields");
    *extent = (struct extent){.alignment = 1};
    if (!list)
        return false;
    if (!cJSON_IsArray(list))
        return reader_fail(packer->reader, list, "must be a list of fields, in the struct's order");
    for (const cJSON *item = list->child; item; item = item->next, packer->entry += outermost) {
        if (!read_member(packer, item, extent))
            return false;
    }
    /* An empty struct takes a byte in C++, and none in GNU C. */
    extent->end += !list->child && packer->reader->job->language->has_device_code;
    extent->end = round_up(extent->end, extent->alignment);
    return true;
}

bool read_struct(struct reader *reader, const cJSON *node, struct argument *argument)
{
    struct extent extent;
    bool ok = read_members(&(struct packer){reader, argument, 0}, node, true, &extent);
    argument->struct_bytes = extent.end;
    return ok;
}
