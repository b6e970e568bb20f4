/* Parameters, constraints, defines, and the configs that a job names. */
#include "common/job/reader.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"
#include "common/job/macro.h"

static bool check_value(struct reader *reader, const cJSON *node, const struct value *value)
{
    return !reader->job->language->has_binary || macro_check_value(value, reader->err) ||
           reader_locate(reader, node);
}

static bool as_number(const struct value *value, struct value *out)
{
    struct err ignored;
    if (value->kind != VALUE_STRING) {
        *out = *value;
        return value->kind == VALUE_INT || value->kind == VALUE_FLOAT;
    }
    cJSON *node = json_parse_number(value->string);
    bool ok = node && value_from_json(node, out, &ignored);
    cJSON_Delete(node);
    return ok;
}

/* "64" and 64 give the same macro, so a list of numbers in quotes is one of numbers. */
static void unquote_numbers(struct parameter *parameter)
{
    struct value number;
    for (size_t i = 0; i < parameter->count; i++) {
        if (!as_number(&parameter->values[i], &number))
            return;
    }
    for (size_t i = 0; i < parameter->count; i++) {
        as_number(&parameter->values[i], &number);
        value_clear(&parameter->values[i]);
        parameter->values[i] = number;
    }
}

static bool evaluate_number(struct reader *reader, const struct value *item, struct value *out)
{
    struct err ignored;
    if (item->kind != VALUE_STRING)
        return as_number(item, out);
    struct expr *expr = expr_parse(item->string, reader->scope, &ignored);
    *out = (struct value){0};
    reader->work += expr ? expr_parse_work(expr) : 0;
    bool ok = expr && expr_is_constant(expr) && expr_eval(expr, NULL, out, &ignored) &&
              (out->kind == VALUE_INT || out->kind == VALUE_FLOAT);
    expr_free(expr);
    if (!ok)
        value_clear(out);
    return ok && reader->work <= EXPR_MAX_WORK;
}

static bool names_a_constant(const struct job *job, const char *text)
{
    bool found = strstr(text, "device.") != NULL;
    for (size_t len; !found && *text; text += len ? len : 1) {
        len = text_identifier_length(text);
        char *word = len ? xstrndup(text, len) : NULL;
        found = word && json_get(job->problem, word);
        free(word);
    }
    return found;
}

/*
 * Constants are not macros, so ["N // 2", "N"] can only mean numbers. Words alone stay words, since
 * ["M", "N", "K"] may well name the order of loops.
 */
static void evaluate_items(struct reader *reader, struct parameter *parameter)
{
    struct value *numbers = xcalloc(parameter->count, sizeof *numbers);
    bool numeric = true, named = false, only_words = true;
    for (size_t i = 0; numeric && i < parameter->count; i++) {
        const struct value *item = &parameter->values[i];
        bool is_text = item->kind == VALUE_STRING;
        numeric = evaluate_number(reader, item, &numbers[i]);
        named = named || (is_text && names_a_constant(reader->job, item->string));
        only_words = only_words && is_text && text_is_identifier(item->string);
    }
    parameter->computed = numeric && named && !only_words;
    for (size_t i = 0; parameter->computed && i < parameter->count; i++) {
        value_clear(&parameter->values[i]);
        parameter->values[i] = numbers[i];
    }
    free(numbers);
}

static int compare_values(const struct value *a, const struct value *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->kind == VALUE_NULL)
        return 0;
    if (a->kind == VALUE_STRING)
        return strcmp(a->string, b->string);
    if (a->kind == VALUE_FLOAT)
        return (a->real > b->real) - (a->real < b->real);
    if (a->kind != VALUE_LIST)
        return (a->integer > b->integer) - (a->integer < b->integer);
    int order = (a->count > b->count) - (a->count < b->count);
    for (size_t i = 0; order == 0 && i < a->count; i++)
        order = compare_values(&a->items[i], &b->items[i]);
    return order;
}

static int compare_value_then_position(const void *a, const void *b)
{
    const struct value *x = *(const struct value *const *)a, *y = *(const struct value *const *)b;
    int order = compare_values(x, y);
    return order ? order : (x > y) - (x < y);
}

/*
 * Keeps the first of equal values, which joined ranges often repeat. Returns the new index of each
 * old one, for the caller to free.
 */
static uint32_t *drop_repeats(struct parameter *parameter)
{
    struct value **sorted = xcalloc(parameter->count, sizeof *sorted);
    uint32_t *index = xcalloc(parameter->count, sizeof *index);
    for (size_t i = 0; i < parameter->count; i++)
        sorted[i] = &parameter->values[i];
    qsort(sorted, parameter->count, sizeof *sorted, compare_value_then_position);
    for (size_t i = 0, first = 0; i < parameter->count; i++) {
        first = compare_values(sorted[first], sorted[i]) == 0 ? first : i;
        index[sorted[i] - parameter->values] = (uint32_t)(sorted[first] - parameter->values);
    }
    uint32_t kept = 0;
    for (size_t i = 0; i < parameter->count; i++) {
        if (index[i] < i) {
            value_clear(&parameter->values[i]);
            index[i] = index[index[i]];
        } else {
            parameter->values[kept] = parameter->values[i];
            index[i] = kept++;
        }
    }
    parameter->count = parameter->total = kept;
    free(sorted);
    return index;
}

static bool read_values(struct reader *reader, const cJSON *node, struct parameter *parameter)
{
    struct value list = {0};
    if (!reader_value(reader, node, &list))
        return false;
    parameter->values = list.kind == VALUE_LIST ? list.items : xmemdup(&list, sizeof list);
    parameter->count = parameter->total = list.kind == VALUE_LIST ? list.count : 1;
    if (parameter->count == 0)
        return reader_fail(reader, node, "has no values");
    if (!reader_count_value(reader, node, &list))
        return false;
    if (cJSON_IsArray(node))
        evaluate_items(reader, parameter);
    else
        parameter->computed = cJSON_IsString(node);
    const cJSON *item = cJSON_IsArray(node) ? node->child : NULL;
    for (size_t i = 0; i < parameter->count; i++, item = item ? item->next : NULL) {
        if (!check_value(reader, item ? item : node, &parameter->values[i]))
            return false;
    }
    if (reader->job->language->has_binary && cJSON_IsArray(node))
        unquote_numbers(parameter);
    free(drop_repeats(parameter));
    return true;
}

static bool read_literal(struct reader *reader, const cJSON *node, struct value *out)
{
    return value_from_json(node, out, reader->err) || reader_locate(reader, node);
}

/* The values that the `count` configs from `entry` on give a parameter, and its column of them. */
static bool gather_values(struct reader *reader, const cJSON *entry, size_t count, size_t slot)
{
    struct job *job = reader->job;
    struct parameter *parameter = &job->parameters[slot];
    parameter->values = xcalloc(count, sizeof *parameter->values);
    parameter->count = parameter->total = count;
    for (size_t i = 0; i < count; i++, entry = entry->next) {
        const cJSON *node = json_get(entry, parameter->name);
        struct value *value = &parameter->values[i];
        if (!node)
            return reader_fail(reader, entry, "has no value for %s", parameter->name);
        if (!read_literal(reader, node, value) || !check_value(reader, node, value) ||
            !reader_count_value(reader, node, value))
            return false;
    }
    if (job->language->has_binary)
        unquote_numbers(parameter);
    uint32_t *index = drop_repeats(parameter);
    for (size_t i = 0; i < count; i++)
        job->configs[i * job->parameter_count + slot] = index[i];
    free(index);
    return true;
}

static bool check_parameter_names(struct reader *reader, const cJSON *node)
{
    const struct job *job = reader->job;
    const char *names[JOB_MAX_PARAMETERS + 1] = {0};
    for (size_t i = 0; i < job->parameter_count; i++)
        names[i] = job->parameters[i].name;
    return reader_check_keys(reader, node, names);
}

/* A parameter, as yet without values, for each member of `object`. */
static bool name_parameters(struct reader *reader, const cJSON *object)
{
    struct job *job = reader->job;
    if (!reader_check_map(reader, object, JOB_MAX_PARAMETERS))
        return false;
    const cJSON **members = reader_sorted_members(object);
    job->parameters = xcalloc(cJSON_GetArraySize(object) + 1, sizeof *job->parameters);
    bool ok = true;
    for (size_t i = 0; ok && members[i]; i++) {
        const char *name = members[i]->string;
        job->parameters[job->parameter_count++].name = xstrdup(name);
        scope_add_variable(reader->scope, name, i);
        ok = reader_check_name(reader, members[i]) &&
             (!json_get(job->problem, name) ||
              reader_fail(reader, members[i], "a problem constant has this name too"));
    }
    free(members);
    return ok;
}

static bool read_constraints(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *item;
    size_t count;
    if (!reader_items(reader, json_get(reader->root, "constraints"), JOB_MAX_ITEMS, &item, &count))
        return false;
    job->constraints = xcalloc(count + 1, sizeof *job->constraints);
    for (size_t i = 0; i < count; i++, item = item->next) {
        if (!cJSON_IsString(item))
            return reader_fail(reader, item, "must be an expression in a string");
        if (!reader_expr(reader, item, &job->constraints[job->constraint_count++]))
            return false;
    }
    return true;
}

static bool find_literal(struct reader *reader, const cJSON *node,
                         const struct parameter *parameter, uint32_t *out)
{
    struct value value = {0}, number;
    if (!read_literal(reader, node, &value))
        return false;
    *out = (uint32_t)config_find_value(parameter, &value);
    if (*out == parameter->count && reader->job->language->has_binary && as_number(&value, &number))
        *out = (uint32_t)config_find_value(parameter, &number);
    value_clear(&value);
    reader->work += *out;
    if (reader->work > EXPR_MAX_WORK)
        return reader_fail(reader, node, "looking up the configs passes the limit of %d steps",
                           EXPR_MAX_WORK);
    if (*out < parameter->count)
        return true;
    char *text = json_print(node, JSON_COMPACT);
    reader_fail(reader, node, "%.100s is not among the values of parameters.%s", text,
                parameter->name);
    free(text);
    return false;
}

/* An entry of `configs` that must lie in the space of `parameters` and `constraints`. */
static bool find_entry(struct reader *reader, const cJSON *entry, uint32_t *config)
{
    const struct job *job = reader->job;
    for (size_t i = 0; i < job->parameter_count; i++) {
        const struct parameter *parameter = &job->parameters[i];
        const cJSON *node = json_get(entry, parameter->name);
        if (node && !find_literal(reader, node, parameter, &config[i]))
            return false;
        if (!node && parameter->count > 1)
            return reader_fail(reader, entry, "has no value for %s", parameter->name);
    }
    const struct expr *broken = config_broken_constraint(job, config);
    return !broken ||
           reader_fail(reader, entry, "breaks the constraint \"%.200s\"", expr_text(broken));
}

/* The base's parameters, whatever values their expressions would give at this problem. */
static bool inherit_parameters(struct reader *reader)
{
    struct job *job = reader->job;
    const struct job *base = reader->base;
    job->parameters = xcalloc(base->parameter_count + 1, sizeof *job->parameters);
    for (size_t i = 0; i < base->parameter_count; i++) {
        struct parameter *parameter = &job->parameters[job->parameter_count++];
        *parameter = base->parameters[i];
        struct value list = {
            .kind = VALUE_LIST, .items = parameter->values, .count = parameter->total};
        parameter->name = xstrdup(parameter->name);
        parameter->values = value_copy(&list).items;
        scope_add_variable(reader->scope, parameter->name, i);
        if (!reader_count_value(reader, reader->root, &list))
            return false;
    }
    return true;
}

bool read_space(struct reader *reader)
{
    if (reader->base)
        return inherit_parameters(reader) && read_constraints(reader);
    struct job *job = reader->job;
    const cJSON *parameters = json_get(reader->root, "parameters");
    const cJSON *list = json_get(reader->root, "configs"), *first, *entry;
    size_t count;
    job->configs_are_space = list && !parameters;
    if (!reader_items(reader, list, JOB_MAX_ITEMS, &first, &count))
        return false;
    if (job->configs_are_space && count == 0)
        return reader_fail(reader, list, "is empty, and the job has no \"parameters\"");
    if (!name_parameters(reader, job->configs_are_space ? first : parameters))
        return false;
    size_t width = job->parameter_count;
    job->configs = xcalloc(count * width + 1, sizeof *job->configs);
    bool ok = true;
    entry = first;
    for (size_t i = 0; ok && i < count; i++, entry = entry->next)
        ok = check_parameter_names(reader, entry);
    for (size_t i = 0; ok && i < width; i++) {
        struct parameter *parameter = &job->parameters[i];
        ok = job->configs_are_space
                 ? gather_values(reader, first, count, i)
                 : read_values(reader, json_get(parameters, parameter->name), parameter);
    }
    ok = ok && read_constraints(reader);
    entry = first;
    for (size_t i = 0; ok && i < count; i++, entry = entry->next) {
        uint32_t *config = job->configs + i * width;
        ok = job->configs_are_space || find_entry(reader, entry, config);
        if (ok && !config_is_listed(job, config))
            memmove(job->configs + job->config_count++ * width, config, width * sizeof *config);
    }
    return ok;
}

static bool read_define(struct reader *reader, const cJSON *node, struct define *define)
{
    const struct job *job = reader->job;
    define->name = xstrdup(node->string);
    if (!reader_check_name(reader, node))
        return false;
    if (job_find_parameter(job, node->string) < job->parameter_count)
        return reader_fail(reader, node, "a parameter has this name, and is a macro already");
    if (!reader_expr(reader, node, &define->value))
        return false;
    if (!expr_is_constant(define->value))
        return true;
    struct value value = {0};
    bool ok = reader_value(reader, node, &value) && check_value(reader, node, &value) &&
              reader_count_value(reader, node, &value);
    value_clear(&value);
    return ok;
}

bool read_defines(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *object = json_get(reader->root, "defines");
    if (!reader_check_map(reader, object, JOB_MAX_CONSTANTS))
        return false;
    const cJSON **members = reader_sorted_members(object);
    job->defines = xcalloc(cJSON_GetArraySize(object) + 1, sizeof *job->defines);
    bool ok = true;
    for (size_t i = 0; ok && members[i]; i++)
        ok = read_define(reader, members[i], &job->defines[job->define_count++]);
    free(members);
    return ok;
}

static bool has_strings(const struct parameter *parameter)
{
    for (size_t i = 0; i < parameter->count; i++) {
        if (parameter->values[i].kind == VALUE_STRING)
            return true;
    }
    return false;
}

static bool read_choice_of(struct reader *reader, const cJSON *node, struct parameter *parameter,
                           uint32_t *out)
{
    struct value value = {0};
    if (cJSON_IsString(node) && has_strings(parameter))
        value = (struct value){.kind = VALUE_STRING, .string = xstrdup(node->valuestring)};
    else if (!reader_value(reader, node, &value))
        return false;
    *out = (uint32_t)config_find_value(parameter, &value);
    if (*out < parameter->total) {
        value_clear(&value);
        return true;
    }
    parameter->values = xreallocarray(parameter->values, ++parameter->total, sizeof value);
    parameter->values[*out] = value;
    return check_value(reader, node, &value) && reader_count_value(reader, node, &value);
}

bool read_config(struct reader *reader, const cJSON *node, const uint32_t *base, uint32_t **out)
{
    struct job *job = reader->job;
    if (!node)
        return true;
    if (!check_parameter_names(reader, node))
        return false;
    uint32_t *config = *out = xcalloc(job->parameter_count + 1, sizeof *config);
    for (size_t i = 0; i < job->parameter_count; i++) {
        struct parameter *parameter = &job->parameters[i];
        const cJSON *member = json_get(node, parameter->name);
        if (member && !read_choice_of(reader, member, parameter, &config[i]))
            return false;
        if (!member && base)
            config[i] = base[i];
        else if (!member && parameter->count > 1)
            return reader_fail(reader, node, "has no value for %s", parameter->name);
    }
    return true;
}
