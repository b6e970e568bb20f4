#include "common/source/code.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/mem.h"

enum {
    MAX_FILE_BYTES = 32 << 20
};

/* Compilers allow spaces between the backslash and the end of the line. */
char *code_splice(const char *text)
{
    struct buf out = {0};
    const char *rest = text;
    for (const char *at = text; (at = strchr(at, '\\'));) {
        const char *backslash = at;
        at += 1 + strspn(at + 1, " \t\f\v");
        if (*at != '\r' && *at != '\n')
            continue;
        buf_add(&out, rest, (size_t)(backslash - rest));
        rest = at += at[0] == '\r' && at[1] == '\n' ? 2 : 1;
    }
    if (rest == text)
        return NULL;
    buf_puts(&out, rest);
    return buf_take(&out);
}

static void read_file(struct code *code, const char *path)
{
    struct buf read = {0};
    struct err err;
    if (!file_read(path, MAX_FILE_BYTES, &read, &err) || strlen(buf_text(&read)) != read.len) {
        code->is_incomplete = true;
        buf_clear(&read);
        return;
    }
    size_t bytes = read.len;
    char *text = buf_take(&read), *spliced = code_splice(text);
    code->files = xreallocarray(code->files, code->count + 1, sizeof *code->files);
    code->files[code->count++] =
        (struct code_file){xstrdup(path), spliced ? spliced : text, spliced ? text : NULL, bytes};
}

static bool is_named(const char *file, const char *name)
{
    return file && !strcmp(file, name);
}

static bool fills_a_buffer(const struct job *job, const char *name)
{
    for (size_t i = 0; i < job->argument_count; i++)
        if (is_named(job->arguments[i].fill.file, name) ||
            is_named(job->arguments[i].expected.file, name))
            return true;
    for (size_t i = 0; i < job->validation_count; i++)
        if (fills_a_buffer(job->validations[i], name))
            return true;
    return false;
}

static bool is_data(const struct job *job, const char *name)
{
    return fills_a_buffer(job, name) && !is_named(job->source, name) &&
           !is_named(job->reference.source, name) && !string_list_has(&job->files, name);
}

static void read_snapshot(struct code *code)
{
    char *root = xasprintf("%s/.", code->folder);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    code->is_incomplete = !walk;
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F)
            code->is_incomplete |= entry->fts_info != FTS_D && entry->fts_info != FTS_DP;
        else if (!is_data(code->job, entry->fts_path + strlen(root) + 1))
            read_file(code, entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    free(root);
}

static void add_line(struct buf *out, const char *text)
{
    if (text)
        buf_printf(out, "%s\n", text);
}

static void add_launch(struct buf *out, const struct launch *launch)
{
    add_line(out, launch->kernel);
    add_line(out, launch->setup);
    add_line(out, launch->shared_source);
}

static char *names_of(const struct job *job)
{
    struct buf out = {0};
    for (size_t i = 0; i < job->launch_count; i++)
        add_launch(&out, &job->launches[i]);
    add_launch(&out, &job->layout);
    add_launch(&out, &job->reference.launch);
    add_launch(&out, &job->reference.layout);
    for (size_t i = 0; i < job->argument_count; i++)
        add_line(&out, job->arguments[i].symbol);
    return buf_take(&out);
}

static void add_strings(struct buf *out, const struct value *values, size_t count)
{
    for (const struct value *value = values; value < values + count; value++) {
        if (value->kind == VALUE_STRING)
            add_line(out, value->string);
        else if (value->kind == VALUE_LIST)
            add_strings(out, value->items, value->count);
    }
}

/* A define's strings come from its own text, from parameters or from the problem. */
static void add_values(struct buf *out, const struct job *job)
{
    for (size_t i = 0; i < job->parameter_count; i++)
        add_strings(out, job->parameters[i].values, job->parameters[i].total);
    for (size_t i = 0; i < job->define_count; i++)
        add_line(out, expr_text(job->defines[i].value));
    for (const cJSON *constant = job->define_count ? job->problem->child : NULL; constant;
         constant = constant->next) {
        json_write(out, constant, JSON_COMPACT);
        buf_puts(out, "\n");
    }
}

void code_init(struct code *code, const struct job *job, const char *folder)
{
    struct buf values = {0};
    add_values(&values, job);
    for (size_t i = 0; job->define_count && i < job->validation_count; i++)
        add_values(&values, job->validations[i]);
    *code = (struct code){
        .job = job, .folder = folder, .names = names_of(job), .values = buf_take(&values)};
    if (job->language->has_device_code) {
        read_snapshot(code);
        return;
    }
    char *path = xasprintf("%s/%s", folder, job->source);
    read_file(code, path);
    free(path);
}

void code_clear(struct code *code)
{
    for (size_t i = 0; i < code->count; i++) {
        free(code->files[i].path);
        free(code->files[i].text);
        free(code->files[i].unspliced);
    }
    free(code->files);
    free(code->names);
    free(code->values);
}
