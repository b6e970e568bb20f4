/* A T1 file's name, problem size, parameters, conditions and defaults. */
#include <stdlib.h>
#include <string.h>

#include "client/load/t1.h"
#include "common/base/mem.h"
#include "common/job/config.h"

static void read_name(struct t1 *t1)
{
    const cJSON *name = t1_get(t1_get(t1->file, "General"), "BenchmarkName");
    if (!cJSON_IsString(name) || !name->valuestring[0])
        name = t1_get(t1->kernel, "KernelName");
    /* In T1 it is a free label, so what a job's name cannot hold is replaced and not refused. */
    char *label = cJSON_GetStringValue(json_set(t1->job, "name", json_copy(name)));
    for (char *c = label; c && *c; c++) {
        if ((unsigned char)*c < ' ' || *c == '/' || *c == '\\')
            *c = '_';
    }
    t1_map(t1, name, "name");
}

static cJSON *unquoted(const cJSON *node)
{
    cJSON *number = json_parse_number(cJSON_GetStringValue(node));
    return number ? number : json_copy(node);
}

static bool read_problem_size(struct t1 *t1)
{
    const cJSON *size = t1_get(t1->kernel, "ProblemSize");
    t1->kernel_tuner = size != NULL;
    if (!size)
        return true;
    if (cJSON_IsArray(size) && (!size->child || cJSON_GetArraySize(size) > 3))
        return t1_fail(t1, size, "must have 1 to 3 entries");
    cJSON *sizes = cJSON_IsArray(size) ? cJSON_CreateArray() : unquoted(size);
    for (const cJSON *item = cJSON_IsArray(size) ? size->child : NULL; item; item = item->next)
        cJSON_AddItemToArray(sizes, unquoted(item));
    json_set(json_set(t1->job, "problem", cJSON_CreateObject()), "ProblemSize", sizes);
    t1_map(t1, size, "problem");
    return true;
}

static bool read_parameter(struct t1 *t1, const cJSON *entry, cJSON *parameters)
{
    const cJSON *name = t1_require(t1, entry, "Name");
    const cJSON *values = name ? t1_require(t1, entry, "Values") : NULL;
    if (!values)
        return false;
    if (!cJSON_IsString(name))
        return t1_fail(t1, name, "must be a string");
    const cJSON *earlier = json_get(parameters, name->valuestring);
    if (earlier && !json_equal(earlier, values))
        return t1_fail(t1, name, "%.100s is listed twice, with different values",
                       name->valuestring);
    if (earlier)
        t1_warn(t1, name, "%.100s is listed twice", name->valuestring);
    json_set(parameters, name->valuestring, json_copy(values));
    t1_map(t1, values, "parameters.%s", name->valuestring);
    return true;
}

/* Kernel Tuner leaves out blocks that no device can launch, and its counts show it. */
static void limit_block(struct t1 *t1, cJSON *constraints)
{
    static const char *const NAMES[] = {"block_size_x", "block_size_y", "block_size_z"};
    struct buf text = {0};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (t1_has_parameter(t1, NAMES[i]))
            buf_printf(&text, "%s%s", text.len ? " * " : "", NAMES[i]);
    }
    if (text.len > 0) {
        buf_puts(&text, " <= device.max_threads_per_block");
        cJSON_AddItemToArray(constraints, cJSON_CreateString(text.data));
    }
    buf_clear(&text);
}

/* A condition's "Parameters" are often incomplete, so only its expression counts. */
static bool read_conditions(struct t1 *t1, const cJSON *list)
{
    cJSON *constraints = json_set(t1->job, "constraints", cJSON_CreateArray());
    size_t index = 0;
    if (!t1_check_list(t1, list, JOB_MAX_ITEMS - 1))
        return false;
    t1_map(t1, list, "constraints");
    for (const cJSON *entry = list ? list->child : NULL; entry; entry = entry->next) {
        const cJSON *text = cJSON_IsString(entry) ? entry : t1_require(t1, entry, "Expression");
        if (!text)
            return false;
        cJSON_AddItemToArray(constraints, json_copy(text));
        t1_map(t1, text, "constraints[%zu]", index++);
    }
    if (t1->kernel_tuner)
        limit_block(t1, constraints);
    return true;
}

static size_t find_default(const struct parameter *parameter, const cJSON *node)
{
    struct err ignored;
    struct value value;
    size_t index = parameter->total;
    cJSON *spellings[] = {
        json_copy(node), unquoted(node),
        cJSON_IsArray(node) && cJSON_GetArraySize(node) == 1 ? json_copy(node->child) : NULL};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (index == parameter->total && spellings[i] &&
            value_from_json(spellings[i], &value, &ignored)) {
            index = config_find_value(parameter, &value);
            value_clear(&value);
        }
        cJSON_Delete(spellings[i]);
    }
    return index;
}

static bool choose_default(struct t1 *t1, const cJSON *entry, uint32_t *config)
{
    size_t slot = job_find_parameter(t1->space, t1_word(entry, "Name"));
    const struct parameter *parameter = &t1->space->parameters[slot];
    const cJSON *node = t1_get(entry, "Default");
    size_t index = node ? find_default(parameter, node) : parameter->total;
    if (index < parameter->total)
        config[slot] = (uint32_t)index;
    else if (parameter->count > 1)
        t1_warn(t1, node ? node : entry,
                "%s has no Default among its Values, so the job has no default config",
                parameter->name);
    else if (node)
        t1_warn(t1, node, "is not among the Values of %s, so its only value is used",
                parameter->name);
    return index < parameter->total || parameter->count == 1;
}

static bool meets_conditions(struct t1 *t1, const cJSON *list, const uint32_t *config)
{
    const struct expr *broken = config_broken_constraint(t1->space, config);
    if (broken)
        t1_warn(t1, list, "the Defaults break \"%.200s\", so the job has no default config",
                expr_text(broken));
    return !broken;
}

/* The default becomes the reference, so it is used only if it is a valid config. */
static void read_defaults(struct t1 *t1, const cJSON *list)
{
    uint32_t config[JOB_MAX_PARAMETERS] = {0};
    bool usable = false;
    for (const cJSON *entry = list->child; entry; entry = entry->next)
        usable = usable || t1_get(entry, "Default");
    for (const cJSON *entry = list->child; usable && entry; entry = entry->next)
        usable = choose_default(t1, entry, config);
    if (usable && meets_conditions(t1, list, config))
        json_set(t1->job, "default", config_to_json(t1->space, config));
    t1_map(t1, list, "default");
}

bool t1_read_space(struct t1 *t1)
{
    const cJSON *space = t1_get(t1->file, "ConfigurationSpace");
    t1->job = cJSON_CreateObject();
    t1->kernel = t1_get(t1->file, "KernelSpecification");
    const cJSON *list = t1_require(t1, space, "TuningParameters");
    if (!list || !t1_check_list(t1, list, JOB_MAX_PARAMETERS) || !read_problem_size(t1))
        return false;
    read_name(t1);
    cJSON *parameters = json_set(t1->job, "parameters", cJSON_CreateObject());
    for (const cJSON *entry = list->child; entry; entry = entry->next) {
        if (!read_parameter(t1, entry, parameters))
            return false;
    }
    if (!read_conditions(t1, t1_get(space, "Conditions")))
        return false;
    t1->space = job_parse_space(t1->job, NULL, t1->err);
    if (!t1->space)
        return false;
    read_defaults(t1, list);
    return t1_read_search(t1);
}
