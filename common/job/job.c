#include "common/job/job.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/job/reader.h"
#include "common/job/workload.h"

/* The keys that a job of any language may have. */
static const char *const COMMON_KEYS[] = {
    "version", "name",       "description", "language",    "source",      "files",     "arch",
    "problem", "parameters", "configs",     "constraints", "default",     "reference", "search",
    "timing",  "budget",     "timeouts",    "workload",    "max_configs", "$schema"};

bool job_runs_host_code(const struct job *job)
{
    return job->language->has_host_code || job->checker.function || job->layout.kernel ||
           job->reference.layout.kernel;
}

bool job_has_launcher(const struct job *job)
{
    return (job->launch_count && job->launches->is_launcher) || job->reference.launch.is_launcher;
}

bool job_checks_outputs(const struct job *job)
{
    return job->reference.kind != REFERENCE_NONE || job->checker.function;
}

bool job_compiles_checker(const struct job *job)
{
    return job->checker.function && job->language->has_binary;
}

bool argument_is_output(const struct argument *argument)
{
    return argument->kind == ARGUMENT_BUFFER &&
           (argument->role == ROLE_OUT || argument->role == ROLE_INOUT);
}

static int compare_with_parameter(const void *name, const void *parameter)
{
    return strcmp(name, ((const struct parameter *)parameter)->name);
}

size_t job_find_parameter(const struct job *job, const char *name)
{
    const struct parameter *found =
        bsearch(name, job->parameters, job->parameter_count, sizeof *found, compare_with_parameter);
    return found ? (size_t)(found - job->parameters) : job->parameter_count;
}

static bool read_outline(struct reader *reader)
{
    const char *names[COUNT_OF(COMMON_KEYS) + LANGUAGE_COUNT * COUNT_OF(LANGUAGES->keys)] = {0};
    const cJSON *version = json_get(reader->root, "version");
    uint64_t number = 1;
    if (!cJSON_IsObject(reader->root))
        return err_set(reader->err, ERR_INPUT, "job: must be an object");
    if (!reader_integer(reader, version, 1, 1, &number))
        return reader_fail(reader, version, "this isotune reads job files of version 1");
    if (json_get(reader->root, "max_configs"))
        return reader_fail(reader, json_get(reader->root, "max_configs"), "needs a \"workload\"");
    size_t count = COUNT_OF(COMMON_KEYS);
    memcpy(names, COMMON_KEYS, sizeof COMMON_KEYS);
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        for (const char *const *key = LANGUAGES[i].keys; *key; key++)
            names[count++] = *key;
    return reader_check_keys(reader, reader->root, names);
}

static bool has_key(const struct language *language, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(COMMON_KEYS); i++)
        if (strcmp(name, COMMON_KEYS[i]) == 0)
            return true;
    for (const char *const *key = language->keys; *key; key++)
        if (strcmp(name, *key) == 0)
            return true;
    return false;
}

static bool choose_language(struct reader *reader)
{
    struct job *job = reader->job;
    const char *names[LANGUAGE_COUNT];
    int named;
    for (size_t i = 0; i < LANGUAGE_COUNT; i++)
        names[i] = LANGUAGES[i].name;
    if (!reader_choice(reader, json_get(reader->root, "language"), "language", names,
                       LANGUAGE_NVCC - LANGUAGES, &named))
        return false;
    job->language = language_of_job(reader->root, job->source);
    if (job->language)
        return true;
    const cJSON *source = reader_require(reader, reader->root, "source");
    return source && reader_fail(reader, source,
                                 "does not end in .cu, .c or .py, so the job needs a \"language\"");
}

static bool read_language(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *root = reader->root, *member;
    if (!reader_path(reader, json_get(root, "source"), &job->source) || !choose_language(reader))
        return false;
    cJSON_ArrayForEach (member, root)
        if (!has_key(job->language, member->string))
            return reader_fail(
                reader, member, "a %s job does not have this key",
                (job->language == LANGUAGE_NVCC ? LANGUAGE_CUDA : job->language)->name);
    return job->language->has_command || reader_require(reader, root, "source");
}

static bool read_host_needs(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *node = json_get(reader->root, "gpu");
    bool gpu = false;
    if (!reader_flag(reader, node, &gpu) ||
        !reader_text(reader, json_get(reader->root, "interpreter"), &job->interpreter))
        return false;
    job->gpu = !node ? job->language->gpu : gpu ? GPU_NEEDED : GPU_UNUSED;
    if (!job->interpreter && job->language->interpreter)
        job->interpreter = xstrdup(job->language->interpreter);
    return true;
}

/* In UTF-8: the C1 controls, and the characters that break a line or turn its direction. */
static bool has_hidden_control(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if ((c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f) ||
            (c[0] == 0xe2 && c[1] == 0x80 && c[2] >= 0xa8 && c[2] <= 0xae) ||
            (c[0] == 0xe2 && c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9))
            return true;
    }
    return false;
}

static const char *fault_in_name(const char *name)
{
    if (strlen(name) > JOB_MAX_NAME_BYTES)
        return "is longer than the limit of 128 bytes";
    if (has_hidden_control(name))
        return "holds a control character";
    if (strpbrk(name, "/\\") || name[strspn(name, ". ")] == '\0')
        return "must not hold a slash, or be only dots and spaces";
    return NULL;
}

static char *name_after_source(const char *source)
{
    const char *slash = strrchr(source, '/'), *base = slash ? slash + 1 : source;
    char *stem = xstrndup(base, strcspn(base, "."));
    if (!fault_in_name(stem))
        return stem;
    free(stem);
    return xstrdup("job");
}

static bool read_name(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *node = json_get(reader->root, "name");
    if (!node) {
        job->name = name_after_source(job->source ? job->source : "");
        return true;
    }
    if (!reader_text(reader, node, &job->name))
        return false;
    const char *fault = fault_in_name(job->name);
    return !fault || reader_fail(reader, node, "%s", fault);
}

static bool read_paths(struct reader *reader, const char *key, struct string_list *out)
{
    const cJSON *item;
    size_t count;
    bool ok = reader_items(reader, json_get(reader->root, key), JOB_MAX_ITEMS, &item, &count);
    for (size_t i = 0; ok && i < count; i++, item = item->next) {
        char *path = NULL;
        ok = reader_path(reader, item, &path);
        if (ok)
            string_list_add(out, path);
        free(path);
    }
    return ok;
}

static bool read_validations(struct reader *reader);

static bool read_whole(struct reader *reader)
{
    struct job *job = reader->job;
    return read_outline(reader) && read_language(reader) && read_name(reader) &&
           read_compiler(reader) && read_host_needs(reader) &&
           read_paths(reader, "include_dirs", &job->include_dirs) &&
           read_paths(reader, "files", &job->files) && read_problem(reader) && read_space(reader) &&
           read_defines(reader) && read_options(reader) && read_commands(reader) &&
           read_environment(reader) && read_arguments(reader) && read_launches(reader) &&
           read_reference(reader) && read_settings(reader) && read_checking(reader) &&
           read_validations(reader);
}

static bool read_space_alone(struct reader *reader)
{
    struct job *job = reader->job;
    job->language = LANGUAGE_COMMAND; /* its parameters may have values of any kind */
    job->reference.kind = REFERENCE_NONE;
    return read_outline(reader) && read_name(reader) && read_problem(reader) &&
           read_space(reader) && read_settings(reader);
}

/* `reader` comes with its root, its error and any base, and keeps the counts of its work. */
static struct job *parse_with(bool (*read)(struct reader *), struct reader *reader,
                              const struct device *device)
{
    struct job *job = reader->job = xcalloc(1, sizeof *job);
    job->base = reader->base;
    reader->scope = scope_new();
    if (device)
        job->device = *device;
    else
        device_nominal(&job->device);
    device_add_to_scope(&job->device, reader->scope);
    job->problem = cJSON_CreateObject();
    bool ok = read(reader);
    scope_free(reader->scope);
    if (!ok) {
        job_free(job);
        return NULL;
    }
    job->json = json_copy(reader->root);
    return job;
}

static struct job *parse_validation(struct reader *reader, const cJSON *entry)
{
    cJSON *json = read_other_problem(reader, entry);
    if (!json)
        return NULL;
    struct reader inner = *reader;
    inner.root = json;
    inner.base = reader->job;
    struct job *job = parse_with(read_whole, &inner, &reader->job->device);
    reader->value_count = inner.value_count;
    reader->work = inner.work;
    cJSON_Delete(json);
    if (!job)
        reader_locate(reader, entry);
    return job;
}

static bool read_validations(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *entry;
    size_t count;
    if (!reader_items(reader, json_get(reader->root, "validate"), JOB_MAX_VALIDATIONS, &entry,
                      &count))
        return false;
    for (size_t i = 0; count && i < job->argument_count; i++)
        if (job->arguments[i].expected.file && !job->arguments[i].expected.follows_problem)
            return reader_fail(reader, entry,
                               "the reference's file for %s is right only for the job's own "
                               "problem; name one for each, as in \"y_{N}.npy\", or use a "
                               "reference kernel or config",
                               job->arguments[i].name);
    job->validations = xcalloc(count + 1, sizeof *job->validations);
    for (size_t i = 0; i < count; i++, entry = entry->next)
        if (!(job->validations[job->validation_count++] = parse_validation(reader, entry)))
            return false;
    return true;
}

static struct job *parse_root(bool (*read)(struct reader *), const cJSON *json,
                              const struct device *device, struct err *err)
{
    if (!json_get(json, "workload"))
        return parse_with(read, &(struct reader){.root = json, .err = err}, device);
    struct workload *workload = workload_parse(json, err);
    cJSON *first = workload ? workload_job_json(workload, json, 0) : NULL;
    struct job *job =
        first ? parse_with(read, &(struct reader){.root = first, .err = err}, device) : NULL;
    cJSON_Delete(first);
    if (!job) {
        workload_free(workload);
        return NULL;
    }
    cJSON_Delete(job->json);
    job->json = json_copy(json);
    job->workload = workload;
    return job;
}

struct job *job_parse(const cJSON *json, const struct device *device, struct err *err)
{
    return parse_root(read_whole, json, device, err);
}

struct job *job_parse_space(const cJSON *json, const struct device *device, struct err *err)
{
    return parse_root(read_space_alone, json, device, err);
}

static void free_exprs(struct expr **exprs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        expr_free(exprs[i]);
}

static void clear_argument(struct argument *argument)
{
    free(argument->name);
    free(argument->symbol);
    expr_free(argument->value);
    expr_free(argument->count);
    value_clear(&argument->fill.constant);
    expr_free(argument->fill.expr);
    free(argument->fill.file);
    free(argument->fill.targets);
    expr_free(argument->expected.expr);
    free(argument->expected.file);
    for (size_t i = 0; i < argument->field_count; i++)
        expr_free(argument->fields[i].value);
    free(argument->fields);
    free_exprs(argument->dims, COUNT_OF(argument->dims));
    free_exprs(argument->strides, COUNT_OF(argument->strides));
    free_exprs(argument->box, COUNT_OF(argument->box));
    expr_free(argument->swizzle);
}

static void clear_launch(struct launch *launch)
{
    free(launch->kernel);
    free_exprs(launch->grid, COUNT_OF(launch->grid));
    free_exprs(launch->block, COUNT_OF(launch->block));
    free_exprs(launch->cluster, COUNT_OF(launch->cluster));
    expr_free(launch->shared_bytes);
    expr_free(launch->cooperative);
    expr_free(launch->programmatic);
    expr_free(launch->when);
    free(launch->setup);
    free(launch->shared_source);
    free(launch->args);
}

static void clear_space(struct job *job)
{
    for (size_t i = 0; i < job->parameter_count; i++) {
        struct parameter *parameter = &job->parameters[i];
        for (size_t j = 0; j < parameter->total; j++)
            value_clear(&parameter->values[j]);
        free(parameter->values);
        free(parameter->name);
    }
    free(job->parameters);
    free_exprs(job->constraints, job->constraint_count);
    free(job->constraints);
    for (size_t i = 0; i < job->define_count; i++) {
        free(job->defines[i].name);
        expr_free(job->defines[i].value);
    }
    free(job->defines);
    free(job->configs);
    free(job->default_config);
}

void job_free(struct job *job)
{
    if (!job)
        return;
    clear_space(job);
    for (size_t i = 0; i < job->argument_count; i++)
        clear_argument(&job->arguments[i]);
    free(job->arguments);
    for (size_t i = 0; i < job->launch_count; i++)
        clear_launch(&job->launches[i]);
    free(job->launches);
    clear_launch(&job->layout);
    clear_launch(&job->reference.launch);
    clear_launch(&job->reference.layout);
    free(job->reference.config);
    free(job->reference.source);
    for (size_t i = 0; i < job->output_count; i++)
        free(job->outputs[i].name);
    free(job->outputs);
    free(job->checker.function);
    free(job->checker.source);
    for (size_t i = 0; i < job->validation_count; i++)
        job_free(job->validations[i]);
    free(job->validations);
    workload_free(job->workload);
    string_list_clear(&job->include_dirs);
    string_list_clear(&job->files);
    string_list_clear(&job->options);
    string_list_clear(&job->command);
    string_list_clear(&job->build);
    free(job->name);
    free(job->source);
    free(job->arch);
    free(job->interpreter);
    cJSON_Delete(job->environment);
    cJSON_Delete(job->problem);
    cJSON_Delete(job->json);
    free(job);
}
