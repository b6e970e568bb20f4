/* What the outputs are checked against. */
#include "common/job/reader.h"

#include <string.h>

#include "common/base/mem.h"
#include "common/job/config.h"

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
    return read_launch(reader, node, only_launch(reader), &reference->launch) &&
           read_layout(reader, node, &reference->launch, &reference->layout);
}

static bool read_named_reference(struct reader *reader, const cJSON *node)
{
    static const char *const KEYS[] = {"config", "files",    "kernel",
                                       "source", "launcher", "setup",
                                       "layout", "args",     READER_GEOMETRY_KEYS,
                                       NULL};
    struct job *job = reader->job;
    const cJSON *files = json_get(node, "files"), *config = json_get(node, "config");
    if (cJSON_IsObject(node) && !reader_check_keys(reader, node, KEYS))
        return false;
    if (!files &&
        (json_get(node, "kernel") || json_get(node, "launcher") || json_get(node, "source")))
        return read_reference_kernel(reader, node);
    if (!cJSON_IsObject(node) || cJSON_GetArraySize(node) != 1 || (!files && !config))
        return reader_fail(reader, node,
                           "must be \"none\", or name one of a \"config\", a \"kernel\", a "
                           "\"launcher\" and \"files\"");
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
