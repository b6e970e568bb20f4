#include "common/job/key.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"
#include "common/job/problem_files.h"

enum {
    JOB_HASH_VERSION = 1, /* lock files hold these hashes, so it stays */
};

/* The members of a job that go into the key as they are written, but for their spelling. */
static const char *const WRITTEN_MEMBERS[] = {
    "kernel",       "args",      "grid",          "block",       "cluster",
    "shared_bytes", "launches",  "constraints",   "defines",     "arguments",
    "default",      "reference", "tolerance",     "command",     "build",
    "gpu",          "validate",  "deterministic", "checker",     "outputs",
    "launcher",     "setup",     "layout",        "cooperative", "programmatic",
};
static const char *const EXPRESSION_LISTS[] = {"grid", "block",   "cluster", "constraints",
                                               "dims", "strides", "box",     "uniform"};
static const char *const EXPRESSIONS[] = {"shared_bytes", "when", "count",   "value",     "offset",
                                          "swizzle",      "expr", "defines", "tolerance", "stride"};
static const char *const LITERALS[] = {"default", "config", "files", "validate", "outputs"};

static bool is_among(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; word && i < count; i++) {
        if (strcmp(word, words[i]) == 0)
            return true;
    }
    return false;
}

/* Without the white space that separates nothing. */
static cJSON *tight_text(const char *text)
{
    struct buf out = {0};
    char quote = 0;
    for (const char *c = text; *c; c++) {
        if (!quote && isspace((unsigned char)*c)) {
            if (out.len && text_is_word_character(out.data[out.len - 1]) &&
                text_is_word_character(c[1]))
                buf_puts(&out, " ");
            continue;
        }
        buf_add(&out, c, 1);
        if (quote && *c == '\\' && c[1])
            buf_add(&out, ++c, 1);
        else if (*c == quote)
            quote = 0;
        else if (!quote && (*c == '"' || *c == '\''))
            quote = *c;
    }
    cJSON *node = cJSON_CreateString(buf_text(&out));
    buf_clear(&out);
    return node;
}

/* One spelling for 64 and "64", for "N*2" and "N * 2", and for "BLOCK" and ["BLOCK"]. */
static cJSON *respell_expression(const cJSON *node, bool is_list)
{
    if (is_list) {
        cJSON *list = cJSON_CreateArray();
        bool single = !cJSON_IsArray(node);
        for (const cJSON *item = single ? node : node->child; item;
             item = single ? NULL : item->next)
            cJSON_AddItemToArray(list, respell_expression(item, false));
        return list;
    }
    if (cJSON_IsObject(node)) {
        cJSON *object = cJSON_CreateObject();
        for (const cJSON *member = node->child; member; member = member->next)
            cJSON_AddItemToObject(object, member->string, respell_expression(member, false));
        return object;
    }
    if (!cJSON_IsNumber(node))
        return cJSON_IsString(node) ? tight_text(node->valuestring) : json_copy(node);
    char *text = json_print(node, JSON_CANONICAL);
    cJSON *number = cJSON_CreateString(text);
    free(text);
    return number;
}

/* Only where the parameter took "64" as a number, since a command can tell the two apart. */
static void unquote_config(const struct job *job, const uint32_t *config, cJSON *written)
{
    for (size_t i = 0; written && i < job->parameter_count; i++) {
        const struct parameter *parameter = &job->parameters[i];
        if (parameter->values[config[i]].kind == VALUE_STRING)
            continue;
        cJSON *number = json_parse_number(json_string(written, parameter->name, NULL));
        if (number)
            json_set(written, parameter->name, number);
    }
}

static cJSON *respell(const cJSON *node)
{
    bool is_fill = node->string && strcmp(node->string, "fill") == 0;
    cJSON *fill = is_fill ? json_parse_number(cJSON_GetStringValue(node)) : NULL;
    if (fill)
        return fill;
    bool is_list = is_among(node->string, EXPRESSION_LISTS, COUNT_OF(EXPRESSION_LISTS));
    if (is_list || is_among(node->string, EXPRESSIONS, COUNT_OF(EXPRESSIONS)))
        return respell_expression(node, is_list);
    if (!node->child || is_among(node->string, LITERALS, COUNT_OF(LITERALS)))
        return json_copy(node);
    cJSON *copy = cJSON_IsArray(node) ? cJSON_CreateArray() : cJSON_CreateObject();
    for (const cJSON *child = node->child; child; child = child->next) {
        if (cJSON_IsArray(node))
            cJSON_AddItemToArray(copy, respell(child));
        else
            cJSON_AddItemToObject(copy, child->string, respell(child));
    }
    return copy;
}

/* An expression stays text, since its values may follow the problem or the device. */
static cJSON *parameters_part(const struct job *job)
{
    cJSON *part = cJSON_CreateObject();
    for (size_t i = 0; i < job->parameter_count; i++) {
        const struct parameter *parameter = &job->parameters[i];
        const cJSON *written = json_get(json_get(job->json, "parameters"), parameter->name);
        struct value list = {
            .kind = VALUE_LIST, .items = parameter->values, .count = parameter->count};
        cJSON_AddItemToObject(part, parameter->name,
                              parameter->computed
                                  ? respell_expression(written, cJSON_IsArray(written))
                                  : value_to_json(&list));
    }
    return part;
}

/* A list that only orders the search is left out, as the strategy is. */
static cJSON *configs_part(const struct job *job)
{
    bool gives_reference = job->reference.kind == REFERENCE_FIRST && !job->default_config;
    if (!job->config_count || !(job->configs_are_space || gives_reference))
        return NULL;
    cJSON *part = cJSON_CreateArray();
    for (size_t i = 0; i < job->config_count; i++)
        cJSON_AddItemToArray(part, config_to_json(job, config_listed(job, i)));
    return part;
}

static void set_strings(cJSON *parts, const char *key, const struct string_list *list)
{
    if (list->count > 0)
        json_set(parts, key,
                 cJSON_CreateStringArray((const char *const *)list->items, (int)list->count));
}

/* What is the same for every problem and on every machine. */
static cJSON *job_parts(const struct job *job, const cJSON *files)
{
    cJSON *parts = cJSON_CreateObject();
    json_set_integer(parts, "method", JOB_HASH_VERSION);
    json_set_string(parts, "name", job->name);
    json_set_string(parts, "language", job->language->name);
    json_set_string(parts, "compiler", job->uses_nvcc ? "nvcc" : NULL);
    json_set_string(parts, "source", job->source);
    json_set(parts, "files", files ? json_copy(files) : cJSON_CreateObject());
    set_strings(parts, "include_dirs", &job->include_dirs);
    set_strings(parts, "options", &job->options);
    json_set(parts, "environment", json_copy(job->environment));
    json_set(parts, "parameters", parameters_part(job));
    json_set(parts, "configs", configs_part(job));
    static const char *const TIMINGS[2][2] = {{"cold", "cold under steady load"},
                                              {"warm", "warm under steady load"}};
    json_set_string(parts, "timing", TIMINGS[job->warm_cache][job->steady_load]);
    for (size_t i = 0; i < COUNT_OF(WRITTEN_MEMBERS); i++) {
        const cJSON *member = json_get(job->json, WRITTEN_MEMBERS[i]);
        if (member && (member->child || !cJSON_IsArray(member)))
            json_set(parts, WRITTEN_MEMBERS[i], respell(member));
    }
    if (job->default_config)
        unquote_config(job, job->default_config, json_get(parts, "default"));
    if (job->reference.config)
        unquote_config(job, job->reference.config,
                       json_get(json_get(parts, "reference"), "config"));
    return parts;
}

static const char *target_of(const struct job *job, const struct device *device)
{
    return job->language->has_device_code && job->arch ? job->arch : device->arch;
}

cJSON *key_parts(const struct job *job, const cJSON *files, const char *isolation,
                 const struct device *device, const cJSON *toolchain)
{
    cJSON *parts = job_parts(job, files);
    device = device ? device : &job->device;
    json_set_integer(parts, "method", KEY_METHOD);
    json_set(parts, "problem", json_copy(job->problem));
    json_set_string(parts, "isolation", isolation ? isolation : "process");
    json_set_string(parts, "device", device->name);
    json_set_string(parts, "arch", target_of(job, device));
    if (device->gpu) /* MIG instances of one model differ in this */
        json_set_integer(parts, "sm_count", device->sm_count);
    json_set(parts, "toolchain", toolchain ? json_copy(toolchain) : cJSON_CreateObject());
    return parts;
}

struct digest key_of(const cJSON *parts)
{
    struct buf text = {0};
    json_write(&text, parts, JSON_CANONICAL);
    struct digest digest = digest_of(buf_text(&text), text.len);
    buf_clear(&text);
    return digest;
}

static struct digest key_of_owned(cJSON *parts)
{
    struct digest digest = key_of(parts);
    cJSON_Delete(parts);
    return digest;
}

struct digest key_job_hash(const struct job *job, const cJSON *files)
{
    cJSON *parts = job_parts(job, files);
    /*
     * Empty files are left out. A build that writes the job's header sends it as an empty file, and
     * must find the same lock entry as a run that writes none.
     */
    cJSON *hashed = json_get(parts, "files");
    struct digest empty = digest_of("", 0);
    for (cJSON *file = hashed->child, *next; file; file = next) {
        next = file->next;
        if (cJSON_IsString(file) && strcmp(file->valuestring, empty.hex) == 0)
            cJSON_Delete(cJSON_DetachItemViaPointer(hashed, file));
    }
    problem_files_drop(job, hashed);
    /* The number in sm_90a belongs to the device; the letter is the job's choice. */
    const char *letter =
        job->language->has_device_code && job->arch ? strpbrk(job->arch, "af") : NULL;
    json_set_string(parts, "arch", letter);
    return key_of_owned(parts);
}

static void drop_data_file(cJSON *files, const struct plan *plan, const char *name)
{
    bool is_source = name && plan->source && strcmp(name, plan->source) == 0;
    if (name && !is_source && !string_list_has(&plan->job->files, name))
        cJSON_DeleteItemFromObjectCaseSensitive(files, name);
}

/* The kernels' names, and what a compiler may generate a call or a symbol look-up from. */
static cJSON *interface_part(const struct job *job, const struct plan *plan)
{
    struct buf text = {0};
    for (size_t i = 0; i < job->argument_count; i++) {
        const struct argument *argument = &job->arguments[i];
        buf_printf(&text, "%d %s %zu %s", argument->kind, dtype_name(argument->type),
                   argument->struct_bytes, argument->symbol ? argument->symbol : "");
        for (size_t j = 0; j < argument->field_count; j++)
            buf_printf(&text, " %zu:%s", argument->fields[j].offset,
                       argument->fields[j].value ? dtype_name(argument->fields[j].type) : "*");
        buf_puts(&text, "\n");
    }
    for (size_t i = 0; i < plan->launch_count; i++) {
        const struct launch *launch = plan->launches[i].launch;
        buf_printf(&text, "%d %s\n%s\n%s\n", launch->is_launcher, launch->kernel,
                   launch->setup ? launch->setup : "",
                   launch->shared_source ? launch->shared_source : "");
        for (size_t j = 0; j < launch->arg_count; j++)
            buf_printf(&text, " %zu", launch->args[j]);
        buf_puts(&text, "\n");
    }
    cJSON *part = cJSON_CreateString(buf_text(&text));
    buf_clear(&text);
    return part;
}

struct digest key_of_binary(const struct job *job, const struct plan *plan, const cJSON *files,
                            const cJSON *toolchain)
{
    cJSON *parts = cJSON_CreateObject();
    cJSON *code = json_set(parts, "files", files ? json_copy(files) : cJSON_CreateObject());
    for (size_t i = 0; i < job->argument_count; i++) {
        drop_data_file(code, plan, job->arguments[i].fill.file);
        drop_data_file(code, plan, job->arguments[i].expected.file);
    }
    problem_files_drop(job, code);
    json_set_integer(parts, "method", KEY_METHOD);
    json_set_string(parts, "language", job->language->name);
    json_set_string(parts, "source", plan->source);
    json_set_string(parts, "macros", plan->macros);
    json_set(parts, "interface", interface_part(job, plan));
    set_strings(parts, "include_dirs", &job->include_dirs);
    json_set_flag(parts, "nvcc", plan->uses_nvcc);
    set_strings(parts, "options", &plan->options);
    set_strings(parts, "build", &job->build);
    json_set(parts, "environment", json_copy(job->environment));
    json_set_string(parts, "arch", target_of(job, &job->device));
    json_set(parts, "toolchain", json_copy(toolchain));
    if (job_runs_host_code(job)) /* it may be built with -march=native */
        json_set_string(parts, "device", job->device.name);
    if (!job->language->has_binary) /* its build is handed the problem too */
        json_set(parts, "problem", json_copy(job->problem));
    return key_of_owned(parts);
}
