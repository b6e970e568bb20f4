#include "common/job/problem_files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

/* The constant that `text` begins with in braces, or NULL. */
static const cJSON *constant_at(const cJSON *problem, const char *text)
{
    size_t len = 0;
    while (*text == '{' && text_is_word_character(text[1 + len]))
        len++;
    if (len == 0 || text[1 + len] != '}')
        return NULL;
    char *name = xstrndup(text + 1, len);
    const cJSON *constant = json_get(problem, name);
    free(name);
    return constant;
}

const char *problem_file_tail(const cJSON *problem, const char *path)
{
    const char *part = path;
    for (const char *c = path; *c; c++) {
        if (constant_at(problem, c))
            return part;
        if (*c == '/')
            part = c + 1;
    }
    return NULL;
}

char *problem_file_name(const cJSON *problem, const char *path)
{
    struct buf name = {0};
    /* A longer name is refused anyway, and a constant may be a very long list. */
    for (const char *c = path; *c && name.len <= PATH_MAX; c++) {
        const cJSON *constant = constant_at(problem, c);
        if (!constant)
            buf_add(&name, c, 1);
        else if (cJSON_IsString(constant))
            buf_puts(&name, constant->valuestring);
        else
            json_write(&name, constant, JSON_COMPACT);
        if (constant)
            c = strchr(c, '}');
    }
    return buf_take(&name);
}

bool problem_files_exist(const struct job *job)
{
    for (size_t i = 0; i < job->argument_count; i++) {
        if (job->arguments[i].fill.follows_problem || job->arguments[i].expected.follows_problem)
            return true;
    }
    return false;
}

static bool always_names(const struct fill *fill, const char *name)
{
    return fill->file && !fill->follows_problem && strcmp(fill->file, name) == 0;
}

static bool is_sent_for_every_problem(const struct job *job, const char *name)
{
    for (size_t i = 0; i < job->files.count; i++) {
        const char *listed = job->files.items[i];
        size_t len = strlen(listed);
        if (strcmp(listed, ".") == 0 ||
            (strncmp(listed, name, len) == 0 && (name[len] == '/' || !name[len])))
            return true;
    }
    for (size_t i = 0; i < job->argument_count; i++) {
        if (always_names(&job->arguments[i].fill, name) ||
            always_names(&job->arguments[i].expected, name))
            return true;
    }
    return job->source && strcmp(job->source, name) == 0;
}

static void drop_file(const struct job *job, const struct fill *fill, cJSON *files)
{
    if (fill->follows_problem && !is_sent_for_every_problem(job, fill->file))
        cJSON_DeleteItemFromObjectCaseSensitive(files, fill->file);
}

static void drop_own_files(const struct job *job, cJSON *files)
{
    for (size_t i = 0; i < job->argument_count; i++) {
        drop_file(job, &job->arguments[i].fill, files);
        drop_file(job, &job->arguments[i].expected, files);
    }
}

void problem_files_drop(const struct job *job, cJSON *files)
{
    const struct job *base = job->base ? job->base : job;
    drop_own_files(base, files);
    for (size_t i = 0; i < base->validation_count; i++)
        drop_own_files(base->validations[i], files);
}
