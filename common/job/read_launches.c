/* What is launched: the job's kernels, and the reference that they are checked against. */
#include "common/job/reader.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/config.h"

#define GEOMETRY_KEYS "grid", "block", "cluster", "shared_bytes"

static bool read_args(struct reader *reader, const cJSON *list, struct launch *launch)
{
    const struct job *job = reader->job;
    const cJSON *item;
    size_t count;
    if (!reader_items(reader, list, JOB_MAX_ARGUMENTS, &item, &count))
        return false;
    launch->args = xcalloc(JOB_MAX_ARGUMENTS, sizeof *launch->args);
    for (size_t i = 0; !list && i < job->argument_count; i++) {
        if (job->arguments[i].pass)
            launch->args[launch->arg_count++] = i;
    }
    for (size_t i = 0; i < count; i++, item = item->next) {
        if (!read_argument_name(reader, item, cJSON_GetStringValue(item),
                                &launch->args[launch->arg_count++]))
            return false;
    }
    return true;
}

/* The member of `node`, or else of `parent`, which may be NULL. */
static const cJSON *inherited(const cJSON *node, const cJSON *parent, const char *key)
{
    return json_get(json_get(node, key) ? node : parent, key);
}

static bool read_dimensions(struct reader *reader, const cJSON *node, const cJSON *parent,
                            const char *key, struct expr **out)
{
    const cJSON *list = inherited(node, parent, key);
    size_t count;
    if (!list)
        return reader_require(reader, node, key);
    return reader_integer_exprs(reader, list, 3, out, &count) &&
           (count > 0 || reader_fail(reader, list, "must have 1 to 3 entries"));
}

static bool read_geometry(struct reader *reader, const cJSON *node, const cJSON *parent,
                          struct launch *launch)
{
    static const char *const KEYS[] = {GEOMETRY_KEYS};
    if (!reader->job->language->has_grid) {
        for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
            if (json_get(node, KEYS[i]))
                return reader_fail(reader, json_get(node, KEYS[i]), "only a cuda job has this key");
        }
        return true;
    }
    /* Shared memory and clusters belong to a geometry, so they are inherited only with all of it.
     */
    const cJSON *whole = json_get(node, "grid") || json_get(node, "block") ? NULL : parent;
    return read_dimensions(reader, node, parent, "grid", launch->grid) &&
           read_dimensions(reader, node, parent, "block", launch->block) &&
           reader_integer_exprs(reader, inherited(node, whole, "cluster"), 3, launch->cluster,
                                NULL) &&
           reader_integer_expr(reader, inherited(node, whole, "shared_bytes"), 0,
                               &launch->shared_bytes);
}

static bool read_kernel(struct reader *reader, const cJSON *node, const cJSON *parent, char **out)
{
    const cJSON *name = inherited(node, parent, "kernel");
    if (!name)
        return reader_require(reader, node, "kernel");
    /* A CUDA kernel is named by a C++ expression, which may have template arguments. */
    return reader_text(reader, name, out) &&
           (reader->job->language->has_device_code || text_is_identifier(*out) ||
            reader_fail(reader, name, "must be the name of a function"));
}

static bool read_launch(struct reader *reader, const cJSON *node, const cJSON *parent,
                        struct launch *launch)
{
    return read_kernel(reader, node, parent, &launch->kernel) &&
           read_geometry(reader, node, parent, launch) &&
           read_args(reader, inherited(node, parent, "args"), launch) &&
           reader_expr(reader, json_get(node, "when"), &launch->when);
}

static bool read_launch_list(struct reader *reader, const cJSON *list)
{
    static const char *const KEYS[] = {"when", "kernel", "args", GEOMETRY_KEYS, NULL};
    struct job *job = reader->job;
    const cJSON *item;
    size_t count;
    for (size_t i = 1; KEYS[i]; i++) {
        if (json_get(reader->root, KEYS[i]))
            return reader_fail(reader, json_get(reader->root, KEYS[i]),
                               "belongs inside each of \"launches\"");
    }
    if (!reader_items(reader, list, JOB_MAX_LAUNCHES, &item, &count))
        return false;
    for (size_t i = 0; i < count; i++, item = item->next) {
        if (!reader_check_keys(reader, item, KEYS) ||
            !read_launch(reader, item, NULL, &job->launches[job->launch_count++]))
            return false;
    }
    return count > 0 || reader_fail(reader, list, "is empty");
}

bool read_launches(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *list = json_get(reader->root, "launches");
    job->launches = xcalloc(JOB_MAX_LAUNCHES, sizeof *job->launches);
    if (job->language->has_command)
        return true;
    if (list)
        return read_launch_list(reader, list);
    job->launch_count = 1;
    return read_launch(reader, reader->root, NULL, job->launches);
}

static bool read_expected_files(struct reader *reader, const cJSON *files)
{
    if (!reader_check_map(reader, files, JOB_MAX_ARGUMENTS))
        return false;
    for (const cJSON *member = files->child; member; member = member->next) {
        size_t index;
        if (!read_argument_name(reader, member, member->string, &index))
            return false;
        struct argument *output = &reader->job->arguments[index];
        if (output->role != ROLE_OUT && output->role != ROLE_INOUT)
            return reader_fail(reader, member, "%s is not an out or inout buffer", output->name);
        if (!read_expected(reader, member, &output->expected))
            return false;
    }
    return files->child || reader_fail(reader, files, "must name at least one output");
}

/* The launch whose settings a reference kernel inherits, or NULL if the job has several. */
static const cJSON *only_launch(const struct reader *reader)
{
    const cJSON *list = json_get(reader->root, "launches");
    if (!list)
        return reader->root;
    if (reader->job->launch_count > 1)
        return NULL;
    return cJSON_IsArray(list) ? list->child : list;
}

static bool read_reference_kernel(struct reader *reader, const cJSON *node)
{
    struct job *job = reader->job;
    struct reference *reference = &job->reference;
    const cJSON *source = json_get(node, "source");
    uint32_t first[JOB_MAX_PARAMETERS] = {0};
    const uint32_t *base = job->default_config ? job->default_config : first;
    reference->kind = REFERENCE_KERNEL;
    if (source && job->language->has_server)
        return reader_fail(reader, source, "a %s job's reference is a function of its own file",
                           job->language->name);
    if (!reader_path(reader, source, &reference->source) ||
        !read_config(reader, json_get(node, "config"), base, &reference->config))
        return false;
    if (!reference->source)
        reference->source = xstrdup(job->source);
    if (!reference->config)
        reference->config = config_copy(job, base);
    return read_launch(reader, node, only_launch(reader), &reference->launch);
}

static bool read_named_reference(struct reader *reader, const cJSON *node)
{
    static const char *const KEYS[] = {"config", "files",       "kernel", "source",
                                       "args",   GEOMETRY_KEYS, NULL};
    struct job *job = reader->job;
    const cJSON *files = json_get(node, "files"), *config = json_get(node, "config");
    if (cJSON_IsObject(node) && !reader_check_keys(reader, node, KEYS))
        return false;
    if (!files && (json_get(node, "kernel") || json_get(node, "source")))
        return read_reference_kernel(reader, node);
    if (!cJSON_IsObject(node) || cJSON_GetArraySize(node) != 1 || (!files && !config))
        return reader_fail(
            reader, node,
            "must be \"none\", or name one of a \"config\", a \"kernel\" and \"files\"");
    job->reference.kind = files ? REFERENCE_FILES : REFERENCE_CONFIG;
    return files ? read_expected_files(reader, files)
                 : read_config(reader, config, job->default_config, &job->reference.config);
}

bool read_reference(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *node = json_get(reader->root, "reference");
    bool none = strcmp(json_string(reader->root, "reference", ""), "none") == 0;
    if (!read_config(reader, json_get(reader->root, "default"), NULL, &job->default_config))
        return false;
    if (none || job->language->has_command) {
        job->reference.kind = REFERENCE_NONE;
        return none || !node || reader_fail(reader, node, "a command checks its own results");
    }
    if (node)
        return read_named_reference(reader, node);
    /* A default that the constraints rule out, as at another size, may well compute nonsense. */
    bool trusted = job->default_config && !config_broken_constraint(job, job->default_config);
    job->reference.kind = trusted ? REFERENCE_CONFIG : REFERENCE_FIRST;
    job->reference.config = trusted ? config_copy(job, job->default_config) : NULL;
    return true;
}
