#include "tests/unit/client/load_folder.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/job/key.h"

static char folder[] = "/tmp/isotune-load-XXXXXX";
static const struct load_options WITH_SNAPSHOT = {.snapshot = true};

void load_folder_enter(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

void load_folder_leave(void)
{
    file_remove_tree(folder);
}

static char *with_quotes(const char *text)
{
    char *copy = xstrdup(text);
    for (char *c = strchr(copy, '`'); c; c = strchr(c, '`'))
        *c = '"';
    return copy;
}

void load_folder_put(const char *path, const char *text)
{
    struct err err;
    char *bytes = with_quotes(text);
    cr_assert(file_make_parents(path, 0700, &err) &&
                  file_replace(path, bytes, strlen(bytes), 0600, &err),
              "%s", err.msg);
    free(bytes);
}

struct loaded_job *load_folder_job(const char *path, const struct load_options *options)
{
    struct err err;
    struct loaded_job *loaded = load_job(path, options ? options : &WITH_SNAPSHOT, &err);
    cr_assert_not_null(loaded, "%s", err.msg);
    if (loaded->snapshot.digests)
        cr_expect(key_check_files(loaded->job, loaded->snapshot.digests, &err), "%s", err.msg);
    return loaded;
}

void load_expect_error(const char *path, const struct load_options *options, const char *start)
{
    struct err err = {0};
    struct loaded_job *loaded = load_job(path, options ? options : &WITH_SNAPSHOT, &err);
    cr_expect(!loaded && err.code == ERR_INPUT && strstr(err.msg, start) == err.msg,
              "\"%s\" does not begin with \"%s\"", err.msg, start);
    loaded_job_free(loaded);
}

void load_expect_json(const cJSON *node, const char *text)
{
    cr_assert_not_null(node, "%s", text);
    char *expected = with_quotes(text), *shown = json_print(node, JSON_COMPACT);
    cr_expect_str_eq(shown, expected, "%s is not %s", shown, expected);
    free(shown);
    free(expected);
}

void load_expect_warning(const struct loaded_job *loaded, const char *part)
{
    bool found = false;
    for (size_t i = 0; i < loaded->warnings.count; i++)
        found = found || strstr(loaded->warnings.items[i], part);
    cr_expect(found, "no warning has \"%s\"", part);
}
