/* What a buffer holds before a launch, and what it should hold after. */
#include "common/job/reader.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/key.h"
#include "common/job/problem_files.h"

/* Small enough that sums do not overflow, and that the numbers can serve as indices. */
static const double DEFAULT_INTEGER_HIGH = 7;

static void set_uniform(struct argument *buffer)
{
    bool unit = dtype_is_float(buffer->type) || buffer->type == DTYPE_BOOL;
    buffer->fill.kind = FILL_UNIFORM;
    buffer->fill.high = unit ? 1 : DEFAULT_INTEGER_HIGH;
}

static bool check_fits(struct reader *reader, const cJSON *node, enum dtype type,
                       const struct value *value)
{
    uint64_t element;
    return dtype_store_value(type, value, &element, reader->err) || reader_locate(reader, node);
}

/* An integer that no double holds moves towards `inside`, so that no number falls outside. */
static bool read_bound(struct reader *reader, const cJSON *node, enum dtype type, double inside,
                       double *out)
{
    struct value value = {0};
    bool ok = reader_value(reader, node, &value) && check_fits(reader, node, type, &value) &&
              reader_number(reader, node, -DBL_MAX, DBL_MAX, out);
    if (ok && value.kind == VALUE_INT && !dtype_is_float(type) &&
        (inside > 0 ? (value_int)*out < value.integer : (value_int)*out > value.integer))
        *out = nextafter(*out, inside);
    value_clear(&value);
    return ok;
}

static bool read_uniform(struct reader *reader, const cJSON *node, struct argument *buffer)
{
    struct fill *fill = &buffer->fill;
    fill->kind = FILL_UNIFORM;
    if (!cJSON_IsArray(node) || cJSON_GetArraySize(node) != 2)
        return reader_fail(reader, node, "must be [low, high]");
    return read_bound(reader, node->child, buffer->type, INFINITY, &fill->low) &&
           read_bound(reader, node->child->next, buffer->type, -INFINITY, &fill->high) &&
           (fill->low <= fill->high ||
            reader_fail(reader, node, "low is above high, or beyond 2^53 and too close to it"));
}

static bool read_constant(struct reader *reader, const cJSON *node, struct argument *buffer)
{
    buffer->fill.kind = FILL_CONSTANT;
    return reader_value(reader, node, &buffer->fill.constant) &&
           check_fits(reader, node, buffer->type, &buffer->fill.constant);
}

/* Parameters are in the scope, behind `i`, only so that their use gets a message of its own. */
static struct scope *index_scope(const struct job *job)
{
    struct scope *scope = scope_new();
    device_add_to_scope(&job->device, scope);
    for (const cJSON *constant = job->problem->child; constant; constant = constant->next) {
        struct value value;
        struct err ignored;
        if (value_from_json(constant, &value, &ignored)) {
            scope_add_constant(scope, constant->string, &value);
            value_clear(&value);
        }
    }
    for (size_t i = 0; i < job->parameter_count; i++)
        scope_add_variable(scope, job->parameters[i].name, 1);
    scope_add_variable(scope, "i", 0);
    return scope;
}

static bool read_formula(struct reader *reader, const cJSON *node, struct fill *fill)
{
    struct reader indexed = *reader;
    indexed.scope = index_scope(reader->job);
    fill->kind = FILL_EXPR;
    bool ok = reader_expr(&indexed, node, &fill->expr);
    scope_free(indexed.scope);
    reader->work = indexed.work;
    if (ok && expr_uses(fill->expr, 1))
        return reader_fail(reader, node, "cannot depend on a parameter: all configs get one input");
    struct value first = value_of_int(0);
    double number;
    return ok && (expr_eval_double(fill->expr, &first, &number, reader->err) ||
                  reader_locate(reader, node));
}

static bool read_word(struct reader *reader, const cJSON *node, struct argument *buffer)
{
    static const char *const WORDS[] = {"normal", "uniform"};
    const char *word = node->valuestring;
    if (strcmp(word, "normal") == 0) {
        buffer->fill.kind = FILL_NORMAL;
    } else if (strcmp(word, "uniform") == 0) {
        set_uniform(buffer);
    } else if (text_is_identifier(word) && !json_get(reader->job->problem, word)) {
        const char *nearest = text_nearest(word, WORDS, COUNT_OF(WORDS));
        if (nearest)
            return reader_unknown(reader, node, "fill", word, WORDS, COUNT_OF(WORDS));
        return reader_fail(reader, node,
                           "must be \"normal\", \"uniform\", a number, or an object with "
                           "\"uniform\", \"expr\" or \"file\"");
    } else {
        return read_constant(reader, node, buffer);
    }
    return true;
}

/* Checked here, where the values are those of the device, so that none leads out of a snapshot. */
static bool read_file_name(struct reader *reader, const cJSON *node, struct fill *fill)
{
    const cJSON *problem = reader->job->problem;
    fill->kind = FILL_FILE;
    if (!reader_path(reader, node, &fill->file))
        return false;
    char *written = fill->file;
    const char *tail = problem_file_tail(problem, written);
    if (!tail)
        return true;
    char *name = problem_file_name(problem, tail);
    bool ok = key_check_file_name(name, reader->err) || reader_locate(reader, node);
    fill->file = xasprintf("%.*s%s", (int)(tail - written), written, name);
    fill->follows_problem = true;
    free(written);
    free(name);
    return ok;
}

bool read_fill(struct reader *reader, const cJSON *node, struct argument *buffer)
{
    static const char *const KEYS[] = {"uniform", "expr", "file", NULL};
    if (!node) {
        bool is_read = buffer->role == ROLE_IN || buffer->role == ROLE_INOUT;
        if (is_read && dtype_is_float(buffer->type))
            buffer->fill.kind = FILL_NORMAL;
        else if (is_read)
            set_uniform(buffer);
        return true;
    }
    if (cJSON_IsString(node))
        return read_word(reader, node, buffer);
    if (!cJSON_IsObject(node))
        return read_constant(reader, node, buffer);
    if (!reader_check_keys(reader, node, KEYS))
        return false;
    if (cJSON_GetArraySize(node) != 1)
        return reader_fail(reader, node, "must have one of \"uniform\", \"expr\" and \"file\"");
    if (json_get(node, "uniform"))
        return read_uniform(reader, node->child, buffer);
    if (json_get(node, "expr"))
        return read_formula(reader, node->child, &buffer->fill);
    return read_file_name(reader, node->child, &buffer->fill);
}

bool read_expected(struct reader *reader, const cJSON *node, struct fill *out)
{
    static const char *const KEYS[] = {"expr", NULL};
    if (cJSON_IsObject(node))
        return reader_check_keys(reader, node, KEYS) && reader_require(reader, node, "expr") &&
               read_formula(reader, node->child, out);
    return read_file_name(reader, node, out);
}
