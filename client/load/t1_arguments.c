/* A T1 file's arguments and reference outputs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/load/t1.h"
#include "common/base/mem.h"
#include "common/base/text.h"

static const struct {
    const char *name;
    enum dtype type;
} TYPES[] = {
    {"bool", DTYPE_BOOL},  {"int8", DTYPE_I8},    {"int16", DTYPE_I16},  {"int32", DTYPE_I32},
    {"int64", DTYPE_I64},  {"uint8", DTYPE_U8},   {"uint16", DTYPE_U16}, {"uint32", DTYPE_U32},
    {"uint64", DTYPE_U64}, {"int", DTYPE_I32},    {"uint", DTYPE_U32},   {"half", DTYPE_F16},
    {"float", DTYPE_F32},  {"double", DTYPE_F64},
};

/* A number behind a float type is a vector's width: float16 is sixteen floats. */
static bool read_type(struct t1 *t1, const cJSON *entry, enum dtype *type, int *width)
{
    static const char *const WIDTHS[] = {"", "2", "3", "4", "8", "16"};
    static const int LANES[] = {1, 2, 3, 4, 8, 16};
    const cJSON *node = t1_require(t1, entry, "Type");
    const char *name = t1_word(entry, "Type");
    if (!node)
        return false;
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        size_t len = strlen(TYPES[i].name);
        for (size_t j = 0; j < (dtype_is_float(TYPES[i].type) ? COUNT_OF(WIDTHS) : 1); j++) {
            if (strncasecmp(name, TYPES[i].name, len) == 0 && strcmp(name + len, WIDTHS[j]) == 0) {
                *type = TYPES[i].type;
                *width = LANES[j];
                return true;
            }
        }
    }
    return t1_fail(t1, node, "isotune cannot pass the type \"%.100s\"", name);
}

static const struct parameter *parameter_at(const struct t1 *t1, const char *text)
{
    char *name = xstrndup(text, text_word_length(text));
    size_t slot = job_find_parameter(t1->space, name);
    free(name);
    return slot < t1->space->parameter_count ? &t1->space->parameters[slot] : NULL;
}

static void write_extreme(const struct parameter *parameter, bool greatest, struct buf *out)
{
    const struct value *best = parameter->values;
    double a, b;
    for (size_t i = 1; i < parameter->count; i++) {
        if (value_as_double(&parameter->values[i], &a) && value_as_double(best, &b) &&
            (greatest ? a > b : a < b))
            best = &parameter->values[i];
    }
    value_write(out, best);
}

/* In a Size, max(NAME) and min(NAME) run over all values of a parameter. NULL if it is neither. */
static const char *expand_extreme(const struct t1 *t1, const char *c, struct buf *out)
{
    if (text_word_length(c) != 3 || (strncmp(c, "max", 3) != 0 && strncmp(c, "min", 3) != 0))
        return NULL;
    const char *opening = c + 3 + strspn(c + 3, " ");
    if (*opening != '(')
        return NULL;
    const char *name = opening + 1 + strspn(opening + 1, " "), *end = name + text_word_length(name);
    const struct parameter *parameter = parameter_at(t1, name);
    end += strspn(end, " ");
    if (!parameter || *end != ')')
        return NULL;
    write_extreme(parameter, c[1] == 'a', out);
    return end + 1;
}

static const char *expand_word(const struct t1 *t1, const char *c, struct buf *out)
{
    static const char FIRST_SIZE[] = "ProblemSize[0]";
    const struct parameter *parameter = parameter_at(t1, c);
    const char *end = expand_extreme(t1, c, out);
    size_t len = text_word_length(c) ? text_word_length(c) : 1;
    if (end)
        return end;
    if (parameter && parameter->count == 1)
        value_write(out, parameter->values);
    else
        buf_add(out, c, len);
    bool is_single = !cJSON_IsArray(t1_get(t1->kernel, "ProblemSize"));
    return c + (is_single && strncmp(c, FIRST_SIZE, strlen(FIRST_SIZE)) == 0 ? strlen(FIRST_SIZE)
                                                                             : len);
}

static bool read_size(struct t1 *t1, const cJSON *entry, int width, cJSON *argument)
{
    enum {
        MAX_SIZE_BYTES = 4096
    };
    const cJSON *node = t1_require(t1, entry, "Size");
    if (!node)
        return false;
    char *text = t1_text(node);
    struct buf count = {0};
    bool ok = strlen(text) <= MAX_SIZE_BYTES ||
              t1_fail(t1, node, "is longer than the limit of %d bytes", MAX_SIZE_BYTES);
    if (width > 1)
        buf_printf(&count, "%d * (", width);
    for (const char *c = text; ok && *c;)
        c = expand_word(t1, c, &count);
    buf_puts(&count, width > 1 ? ")" : "");
    json_set_string(argument, "count", buf_text(&count));
    buf_clear(&count);
    free(text);
    return ok;
}

/* Kernel Tuner draws standard normal numbers; KTT draws from 0 up to the FillValue. */
static bool read_random_fill(struct t1 *t1, const cJSON *entry, enum dtype type, cJSON *argument)
{
    const cJSON *node = t1_get(entry, "FillValue");
    double end = 1;
    if (t1->kernel_tuner || (!node && !dtype_is_float(type))) {
        json_set_string(argument, "fill", dtype_is_float(type) ? "normal" : "uniform");
        return true;
    }
    if (node && (!t1_number(node, &end) || end < 0))
        return t1_fail(t1, node, "must be a number of at least 0");
    cJSON *range =
        json_set(json_set(argument, "fill", cJSON_CreateObject()), "uniform", cJSON_CreateArray());
    cJSON_AddItemToArray(range, json_new_integer(0));
    cJSON_AddItemToArray(range,
                         json_new_number(dtype_is_float(type) ? end : fmax(0, ceil(end) - 1)));
    return true;
}

static bool read_fill_type(struct t1 *t1, const cJSON *entry, enum dtype type, cJSON *argument)
{
    const cJSON *value = t1_get(entry, "FillValue"), *kind = t1_get(entry, "FillType");
    bool generated = t1_word_is(entry, "FillType", "Generator");
    if (t1_word_is(entry, "FillType", "Random"))
        return read_random_fill(t1, entry, type, argument);
    if (!kind || t1_word_is(entry, "FillType", "Constant")) {
        json_set(argument, "fill", value ? json_copy(value) : json_new_integer(0));
        return true;
    }
    if (!generated && !t1_word_is(entry, "FillType", "BinaryRaw"))
        return t1_fail(
            t1, kind, "isotune fills with Constant, Random, Generator or BinaryRaw, not \"%.100s\"",
            t1_word(entry, "FillType"));
    const cJSON *source = t1_require(t1, entry, "DataSource");
    json_set(json_set(argument, "fill", cJSON_CreateObject()), generated ? "expr" : "file",
             json_copy(source));
    return source != NULL;
}

static bool is_marked_output(const struct t1 *t1, const cJSON *entry)
{
    const cJSON *references = t1_get(t1->kernel, "ReferenceArguments"),
                *mark = t1_get(entry, "Output");
    double number;
    for (const cJSON *item = references ? references->child : NULL; item; item = item->next) {
        if (t1_word(entry, "Name")[0] &&
            strcmp(t1_word(item, "TargetName"), t1_word(entry, "Name")) == 0)
            return true;
    }
    return cJSON_IsTrue(mark) || (t1_number(mark, &number) && number != 0);
}

static bool is_constant_memory(const cJSON *entry)
{
    return t1_word_is(entry, "MemType", "Constant") || t1_word_is(entry, "MemoryType", "Symbol");
}

/* How a file says which buffers are results. */
enum marking {
    MARKING_NONE,
    MARKING_ACCESS,
    MARKING_OUTPUT
};

static enum marking marking_of(const struct t1 *t1, const cJSON *list)
{
    enum marking marking = MARKING_NONE;
    for (const cJSON *entry = list->child; entry; entry = entry->next) {
        if (!t1_word_is(entry, "MemoryType", "Vector"))
            continue;
        if (is_marked_output(t1, entry))
            return MARKING_OUTPUT;
        if (!t1_word_is(entry, "AccessType", "ReadOnly") && !is_constant_memory(entry))
            marking = MARKING_ACCESS;
    }
    return marking;
}

/*
 * Our role for a T1 buffer. It is `in` only if the file says so, since inputs are mapped read-only.
 */
static const char *role_of(const struct t1 *t1, const cJSON *entry, enum marking marking)
{
    const char *checked = t1_word_is(entry, "AccessType", "WriteOnly") ? "out" : "inout";
    if (is_marked_output(t1, entry))
        return checked;
    if (is_constant_memory(entry) ||
        (marking != MARKING_NONE && t1_word_is(entry, "AccessType", "ReadOnly")))
        return "in";
    return marking == MARKING_OUTPUT ? "scratch" : checked;
}

static bool read_argument(struct t1 *t1, const cJSON *entry, enum marking marking, cJSON *argument)
{
    const cJSON *memory = t1_require(t1, entry, "MemoryType"), *value;
    bool is_symbol = t1_word_is(entry, "MemoryType", "Symbol");
    enum dtype type = DTYPE_F32;
    int width = 1;
    if (!memory || !read_type(t1, entry, &type, &width))
        return false;
    json_set_string(argument, "type", dtype_name(type));
    if (is_constant_memory(entry)) {
        if (!t1_require(t1, entry, "Name"))
            return false;
        json_set_string(argument, "symbol", t1_word(entry, "Name"));
        json_set_flag(argument, "pass", !is_symbol);
    }
    if (t1_word_is(entry, "MemoryType", "Vector") || (is_symbol && t1_get(entry, "Size"))) {
        json_set_string(argument, "role", role_of(t1, entry, marking));
        return read_size(t1, entry, width, argument) && read_fill_type(t1, entry, type, argument);
    }
    if (!is_symbol && !t1_word_is(entry, "MemoryType", "Scalar"))
        return t1_fail(t1, memory, "must be Scalar, Vector or Symbol; for Local, use SharedMemory");
    if (width > 1)
        return t1_fail(t1, t1_get(entry, "Type"), "isotune cannot pass a vector type by value");
    value = t1_require(t1, entry, "FillValue");
    return json_set(argument, "value", json_copy(value)) != NULL;
}

static void read_threshold(struct t1 *t1, const cJSON *entry)
{
    const cJSON *node = t1_get(entry, "ValidationThreshold");
    bool relative = t1_word_is(entry, "ValidationMethod", "SideBySideRelativeComparison");
    if (!node)
        return;
    if (json_get(t1->job, "tolerance")) {
        t1_warn(t1, node, "a job has one tolerance, so the first threshold holds for all outputs");
        return;
    }
    if (t1_word_is(entry, "ValidationMethod", "AbsoluteDifference"))
        t1_warn(t1, node, "is applied to each element, not to the sum of the differences");
    cJSON *tolerance = json_set(t1->job, "tolerance", cJSON_CreateObject());
    json_set(tolerance, relative ? "rtol" : "atol", json_copy(node));
    json_set_integer(tolerance, relative ? "atol" : "rtol", 0);
    t1_map(t1, node, "tolerance");
}

/* A member of our `reference.files`, or NULL. */
static cJSON *expected_output(const cJSON *entry)
{
    const cJSON *source = t1_get(entry, "DataSource");
    if (t1_word_is(entry, "FillType", "BinaryRaw"))
        return t1_word(entry, "DataSource")[0] ? json_copy(source) : NULL;
    const cJSON *formula = t1_word_is(entry, "FillType", "Generator")  ? source
                           : t1_word_is(entry, "FillType", "Constant") ? t1_get(entry, "FillValue")
                                                                       : NULL;
    cJSON *expected = formula ? cJSON_CreateObject() : NULL;
    if (expected)
        json_set(expected, "expr", json_copy(formula));
    return expected;
}

static bool read_references(struct t1 *t1, const cJSON *list)
{
    if (!list || !list->child)
        return true;
    cJSON *files = json_set(json_set(t1->job, "reference", cJSON_CreateObject()), "files",
                            cJSON_CreateObject());
    bool usable = true;
    for (const cJSON *entry = list->child; entry; entry = entry->next) {
        if (!t1_require(t1, entry, "TargetName"))
            return false;
        read_threshold(t1, entry);
        t1_map(t1, entry, "reference.files.%s", t1_word(entry, "TargetName"));
        if (!json_set(files, t1_word(entry, "TargetName"), expected_output(entry))) {
            t1_warn(t1, entry,
                    "is no Constant, Generator or BinaryRaw file, so configs are checked against "
                    "each other");
            usable = false;
        }
    }
    if (!usable)
        cJSON_DeleteItemFromObjectCaseSensitive(t1->job, "reference");
    return true;
}

static void map_argument(struct t1 *t1, const cJSON *entry, size_t index)
{
    const cJSON *source = t1_get(entry, "DataSource"), *value = t1_get(entry, "FillValue");
    t1_map(t1, entry, "arguments[%zu]", index);
    t1_map(t1, t1_get(entry, "Size"), "arguments[%zu].count", index);
    t1_map(t1, value, "arguments[%zu].value", index);
    t1_map(t1, source ? source : value, "arguments[%zu].fill", index);
}

bool t1_read_arguments(struct t1 *t1)
{
    const cJSON *list = t1_get(t1->kernel, "Arguments");
    const cJSON *references = t1_get(t1->kernel, "ReferenceArguments");
    if (!t1_check_list(t1, list, JOB_MAX_ARGUMENTS) ||
        !t1_check_list(t1, references, JOB_MAX_ARGUMENTS))
        return false;
    if (!list || !list->child)
        return true;
    enum marking marking = marking_of(t1, list);
    if (marking == MARKING_NONE)
        t1_warn(t1, list,
                "no vector is marked as an output, so all may be written and all are checked");
    cJSON *arguments = json_set(t1->job, "arguments", cJSON_CreateArray());
    size_t index = 0;
    t1_map(t1, list, "arguments");
    for (const cJSON *entry = list->child; entry; entry = entry->next, index++) {
        cJSON *argument = cJSON_CreateObject();
        char *unnamed = xasprintf("argument%zu", index);
        cJSON_AddItemToArray(arguments, argument);
        json_set_string(argument, "name",
                        t1_word(entry, "Name")[0] ? t1_word(entry, "Name") : unnamed);
        free(unnamed);
        map_argument(t1, entry, index);
        if (!read_argument(t1, entry, marking, argument))
            return false;
    }
    return read_references(t1, references);
}
