#include "client/output/depfile.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"
#include "common/job/job.h"

/* Make or Ninja misreads each of these, and they have no escape in common. */
#define AWKWARD "=;|*?[%&'\"<>^`"

/*
 * An awkward path is written from the current folder, which leaves out the name of a checkout such
 * as "label=gpu". Any other stays absolute, and so right for a recipe that changes folder.
 */
static char *shorten(const char *path, const char *here)
{
    if (!here || path[0] != '/' || !strpbrk(path, AWKWARD))
        return xstrdup(path);
    return file_relative_path(path, here);
}

static void write_path(struct buf *out, const char *path)
{
    for (const char *at = path; *at; at++) {
        if (strchr(" \t#:;|", *at)) {
            for (const char *before = at; before > path && before[-1] == '\\'; before--)
                buf_puts(out, "\\");
            buf_puts(out, "\\");
        } else if (*at == '$') {
            buf_puts(out, "$");
        }
        buf_add(out, at, 1);
    }
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void write_rules(struct buf *out, const char *target, const struct string_list *paths)
{
    struct buf empty_rules = {0};
    write_path(out, target);
    buf_puts(out, ":");
    /* Make takes "target: a=b" for an assignment, unless another word comes first. */
    if (paths->count > 0 && strchr(paths->items[0], '=')) {
        char *program = file_beside_program("isotune");
        buf_puts(out, " ");
        write_path(out, program);
        free(program);
    }
    for (size_t i = 0; i < paths->count; i++) {
        if (i > 0 && strcmp(paths->items[i - 1], paths->items[i]) == 0)
            continue;
        buf_puts(out, " \\\n ");
        write_path(out, paths->items[i]);
        write_path(&empty_rules, paths->items[i]);
        buf_puts(&empty_rules, ":\n");
    }
    buf_printf(out, "\n%s", buf_text(&empty_rules));
    buf_clear(&empty_rules);
}

bool depfile_write(struct buf *out, const char *target, const cJSON *paths, struct err *err)
{
    struct string_list sorted = {0};
    const char *broken = strpbrk(target, "\r\n") ? target : NULL;
    char *here = getcwd(NULL, 0);
    const cJSON *path;
    cJSON_ArrayForEach (path, paths) {
        char *written = shorten(path->valuestring, here);
        string_list_add(&sorted, written);
        if (strpbrk(written, "\r\n"))
            broken = path->valuestring;
        free(written);
    }
    if (sorted.count > 0)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_paths);
    write_rules(out, target, &sorted);
    string_list_clear(&sorted);
    free(here);
    return !broken ||
           err_set(err, ERR_INPUT, "a depfile cannot hold the line break in '%s'", broken);
}
