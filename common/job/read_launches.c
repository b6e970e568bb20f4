/* What is launched: kernels, launchers and the layout step. */
#include "common/job/reader.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"
#include "common/job/macro.h"

static bool read_args(struct reader *reader, const cJSON *list, struct launch *launch)
{
    const struct job *job = reader->job;
    const cJSON *item;
    size_t count;
    if (!reader_items(reader, list, JOB_MAX_ARGUMENTS, &item, &count))
        return false;
    launch->args = xcalloc(JOB_MAX_ARGUMENTS, sizeof *launch->args);
    for (size_t i = 0; !list && i < job->argument_count; i++) {
        const struct argument *argument = &job->arguments[i];
        if (argument->pass && (launch->is_launcher || argument->kind != ARGUMENT_STREAM))
            launch->args[launch->arg_count++] = i;
    }
    for (size_t i = 0; i < count; i++, item = item->next) {
        size_t *index = &launch->args[launch->arg_count++];
        if (!read_argument_name(reader, item, cJSON_GetStringValue(item), index))
            return false;
        if (job->arguments[*index].kind == ARGUMENT_STREAM && !launch->is_launcher)
            return reader_fail(reader, item, "only a launcher takes a stream");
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

/* C++ that stands as one expression in generated code. */
static bool read_code(struct reader *reader, const cJSON *node, char **out)
{
    if (!node || !reader_text(reader, node, out))
        return !node;
    struct value text = {.kind = VALUE_STRING, .string = *out};
    return (macro_check_value(&text, reader->err) && !strchr(*out, ';')) ||
           reader_fail(reader, node, "must be one C++ expression, with no comment, # or ;");
}

static bool read_shared_bytes(struct reader *reader, const cJSON *node, struct launch *launch)
{
    static const char *const KEYS[] = {"source", NULL};
    if (!cJSON_IsObject(node))
        return reader_integer_expr(reader, node, 0, &launch->shared_bytes);
    return reader_check_keys(reader, node, KEYS) && reader_require(reader, node, "source") &&
           read_code(reader, node->child, &launch->shared_source);
}

static bool read_geometry(struct reader *reader, const cJSON *node, const cJSON *parent,
                          struct launch *launch)
{
    static const char *const KEYS[] = {READER_GEOMETRY_KEYS};
    if (!reader->job->language->has_grid || launch->is_launcher) {
        for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
            if (json_get(node, KEYS[i]))
                return reader_fail(reader, json_get(node, KEYS[i]),
                                   launch->is_launcher
                                       ? "a launcher chooses this itself; pass it as an argument"
                                       : "only a cuda job has this key");
        }
        return true;
    }
    /* The rest belongs to a grid and a block, so it is inherited only with both. */
    const cJSON *whole = json_get(node, "grid") || json_get(node, "block") ? NULL : parent;
    return read_dimensions(reader, node, parent, "grid", launch->grid) &&
           read_dimensions(reader, node, parent, "block", launch->block) &&
           reader_integer_exprs(reader, inherited(node, whole, "cluster"), 3, launch->cluster,
                                NULL) &&
           read_shared_bytes(reader, inherited(node, whole, "shared_bytes"), launch) &&
           reader_expr(reader, inherited(node, whole, "cooperative"), &launch->cooperative) &&
           reader_expr(reader, inherited(node, whole, "programmatic"), &launch->programmatic);
}

static bool read_function(struct reader *reader, const cJSON *node, const cJSON *parent,
                          struct launch *launch)
{
    const struct language *language = reader->job->language;
    const cJSON *owner = json_get(node, "kernel") || json_get(node, "launcher") ? node : parent;
    const cJSON *kernel = json_get(owner, "kernel"), *launcher = json_get(owner, "launcher");
    const cJSON *setup = inherited(node, owner, "setup");
    launch->is_launcher = launcher;
    if (launcher && (kernel || !language->has_device_code))
        return reader_fail(reader, launcher,
                           kernel ? "stands in place of \"kernel\", so give only one"
                                  : "only a cuda job has this key");
    if (!kernel && !launcher)
        return reader_require(reader, node, "kernel");
    if (setup && !launcher)
        return reader_fail(reader, setup, "only a launcher has a setup");
    if (language == LANGUAGE_NVCC)
        return read_code(reader, launcher ? launcher : kernel, &launch->kernel) &&
               read_code(reader, setup, &launch->setup);
    /* A CUDA kernel is named by a C++ expression, which may have template arguments. */
    return reader_text(reader, launcher ? launcher : kernel, &launch->kernel) &&
           (language->has_device_code || text_is_identifier(launch->kernel) ||
            reader_fail(reader, kernel, "must be the name of a function"));
}

bool read_launch(struct reader *reader, const cJSON *node, const cJSON *parent,
                 struct launch *launch)
{
    return read_function(reader, node, parent, launch) &&
           read_geometry(reader, node, parent, launch) &&
           read_args(reader, inherited(node, parent, "args"), launch) &&
           reader_expr(reader, json_get(node, "when"), &launch->when);
}

static bool read_launch_list(struct reader *reader, const cJSON *list)
{
    static const char *const KEYS[] = {"when", "kernel", "args", READER_GEOMETRY_KEYS, NULL};
    struct job *job = reader->job;
    const cJSON *item;
    size_t count;
    for (size_t i = 1; KEYS[i]; i++) {
        if (json_get(reader->root, KEYS[i]))
            return reader_fail(reader, json_get(reader->root, KEYS[i]),
                               "belongs inside each of \"launches\"");
    }
    if (json_get(reader->root, "launcher") || json_get(reader->root, "setup"))
        return reader_fail(reader, list, "a job with a launcher leaves the launches to it");
    if (!reader_items(reader, list, JOB_MAX_LAUNCHES, &item, &count))
        return false;
    for (size_t i = 0; i < count; i++, item = item->next) {
        if (!reader_check_keys(reader, item, KEYS) ||
            !read_launch(reader, item, NULL, &job->launches[job->launch_count++]))
            return false;
    }
    return count > 0 || reader_fail(reader, list, "is empty");
}

bool read_layout(struct reader *reader, const cJSON *owner, const struct launch *main,
                 struct launch *layout)
{
    static const char *const KEYS[] = {"kernel", "launcher",           "args",
                                       "when",   READER_GEOMETRY_KEYS, NULL};
    const cJSON *node = json_get(owner, "layout");
    if (!node)
        return true;
    if (!reader->job->language->has_binary)
        return reader_fail(reader, node, "only a cuda or c job has this key");
    layout->is_layout = true;
    if (!reader_check_keys(reader, node, KEYS) || !read_launch(reader, node, NULL, layout))
        return false;
    if (reader->job->launch_count == JOB_MAX_LAUNCHES)
        return reader_fail(reader, node, "with it the job passes the limit of %d launches",
                           JOB_MAX_LAUNCHES);
    return layout->is_launcher == main->is_launcher ||
           reader_fail(reader, node, "must be a %s, like what it prepares for",
                       main->is_launcher ? "launcher" : "kernel");
}

static bool check_streams(struct reader *reader)
{
    const struct argument *argument = reader->job->arguments;
    bool is_taken = reader->job->launches->is_launcher ||
                    json_get(json_get(reader->root, "reference"), "launcher");
    const cJSON *node;
    cJSON_ArrayForEach (node, json_get(reader->root, "arguments"))
        if (argument++->kind == ARGUMENT_STREAM && !is_taken)
            return reader_fail(reader, node, "only a launcher takes a stream");
    return true;
}

bool read_launches(struct reader *reader)
{
    struct job *job = reader->job;
    const cJSON *list = json_get(reader->root, "launches");
    job->launches = xcalloc(JOB_MAX_LAUNCHES, sizeof *job->launches);
    if (job->language->has_command)
        return true;
    job->launch_count = !list;
    return (list ? read_launch_list(reader, list)
                 : read_launch(reader, reader->root, NULL, job->launches)) &&
           read_layout(reader, reader->root, job->launches, &job->layout) && check_streams(reader);
}
