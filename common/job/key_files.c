/* The names in a snapshot, and whether it has all that a job names. */
#include "common/job/key.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/base/text.h"

enum {
    MAX_NAME_BYTES = 1024,
    MAX_STEP_BYTES = 255
};

static const char *fault_in_file_name(const char *name)
{
    if (strlen(name) > MAX_NAME_BYTES)
        return "is longer than the limit of 1024 bytes";
    if (!text_is_utf8(name, strlen(name)))
        return "is not UTF-8";
    for (const char *c = name; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return "holds a control character";
    }
    for (const char *step = name;; step++) {
        size_t len = strcspn(step, "/");
        if (len <= 2 && strspn(step, ".") == len)
            return "must be a relative path without \".\", \"..\" or an empty part";
        if (len > MAX_STEP_BYTES)
            return "has a part longer than the limit of 255 bytes";
        step += len;
        if (!*step)
            return NULL;
    }
}

bool key_check_file_name(const char *name, struct err *err)
{
    const char *fault = fault_in_file_name(name);
    if (!fault)
        return true;
    char *shown = text_clean(name, strlen(name), 200);
    err_set(err, ERR_INPUT, "the file name \"%s\" %s", shown, fault);
    free(shown);
    return false;
}

struct names {
    const char **sorted;
    size_t count;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The first name that does not sort before `name`, or "". */
static const char *first_from(const struct names *names, const char *name)
{
    size_t low = 0, high = names->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(names->sorted[middle], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < names->count ? names->sorted[low] : "";
}

static bool has_folder(const struct names *names, const char *name)
{
    char *prefix = xasprintf("%s/", name);
    bool found = strncmp(first_from(names, prefix), prefix, strlen(prefix)) == 0;
    free(prefix);
    return found;
}

static bool check_file(const struct names *names, const char *name, struct err *err)
{
    return !name ||
           (key_check_file_name(name, err) &&
            (strcmp(first_from(names, name), name) == 0 ||
             err_set(err, ERR_INPUT, "\"%s\" is not among the files that were sent", name)));
}

static bool check_lists(const struct job *job, const struct names *names, struct err *err)
{
    for (size_t i = 0; i < job->include_dirs.count; i++) {
        const char *name = job->include_dirs.items[i];
        if (strcmp(name, ".") != 0 && !key_check_file_name(name, err))
            return err_prefix(err, "include_dirs[%zu]", i);
    }
    for (size_t i = 0; i < job->files.count; i++) {
        const char *name = job->files.items[i];
        if (strcmp(name, ".") != 0 && !has_folder(names, name) && !check_file(names, name, err))
            return err_prefix(err, "files[%zu]", i);
    }
    return true;
}

static bool check_data(const struct job *job, const struct names *names, struct err *err)
{
    for (size_t i = 0; i < job->argument_count; i++) {
        const struct argument *argument = &job->arguments[i];
        if (!check_file(names, argument->fill.file, err))
            return err_prefix(err, "arguments[%zu].fill.file", i);
        if (!check_file(names, argument->expected.file, err))
            return err_prefix(err, "reference.files.%s", argument->name);
    }
    return true;
}

static bool check_all(const struct job *job, const struct names *names, struct err *err)
{
    for (size_t i = 0; i < names->count; i++) {
        if (has_folder(names, names->sorted[i]))
            return err_set(err, ERR_INPUT, "files: \"%.200s\" was sent as both a file and a folder",
                           names->sorted[i]);
    }
    if (!check_file(names, job->source, err))
        return err_prefix(err, "source");
    if (!check_file(names, job->reference.source, err))
        return err_prefix(err, "reference.source");
    if (!check_file(names, job->checker.source, err))
        return err_prefix(err, "checker.source");
    if (!check_data(job, names, err))
        return false;
    for (size_t i = 0; i < job->validation_count; i++) {
        if (!check_data(job->validations[i], names, err))
            return err_prefix(err, "validate[%zu]", i);
    }
    return check_lists(job, names, err);
}

bool key_check_files(const struct job *job, const cJSON *files, struct err *err)
{
    struct names names = {.sorted = xcalloc(cJSON_GetArraySize(files) + 1, sizeof(char *))};
    for (const cJSON *file = cJSON_IsObject(files) ? files->child : NULL; file; file = file->next)
        names.sorted[names.count++] = file->string;
    qsort(names.sorted, names.count, sizeof *names.sorted, compare_names);
    bool ok = check_all(job, &names, err);
    free(names.sorted);
    return ok;
}

static void add_data_files(const struct job *job, struct string_list *names)
{
    for (size_t i = 0; i < job->argument_count; i++) {
        if (job->arguments[i].fill.file)
            string_list_add(names, job->arguments[i].fill.file);
        if (job->arguments[i].expected.file)
            string_list_add(names, job->arguments[i].expected.file);
    }
    for (size_t i = 0; i < job->validation_count; i++)
        add_data_files(job->validations[i], names);
}

void key_add_data_files(const struct job *job, const cJSON *all, cJSON *files)
{
    struct string_list names = {0};
    add_data_files(job, &names);
    for (size_t i = 0; i < names.count; i++)
        json_set(files, names.items[i], json_copy(json_get(all, names.items[i])));
    string_list_clear(&names);
}
