#include "client/output/depfile.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"

static void write_path(struct buf *out, const char *path)
{
    for (const char *at = path; *at; at++) {
        if (strchr(" \t#:", *at)) {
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

static size_t sort_and_merge(const char **paths, size_t count)
{
    size_t kept = 0;
    qsort(paths, count, sizeof *paths, compare_paths);
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || strcmp(paths[kept - 1], paths[i]) != 0)
            paths[kept++] = paths[i];
    }
    return kept;
}

bool depfile_write(struct buf *out, const char *target, const cJSON *paths, struct err *err)
{
    const char **sorted = xcalloc((size_t)cJSON_GetArraySize(paths) + 1, sizeof *sorted);
    const char *broken = strpbrk(target, "\r\n") ? target : NULL;
    const cJSON *path;
    size_t count = 0;
    cJSON_ArrayForEach (path, paths) {
        sorted[count++] = path->valuestring;
        if (strpbrk(path->valuestring, "\r\n"))
            broken = path->valuestring;
    }
    count = sort_and_merge(sorted, count);
    write_path(out, target);
    buf_puts(out, ":");
    for (size_t i = 0; i < count; i++) {
        buf_puts(out, " \\\n ");
        write_path(out, sorted[i]);
    }
    buf_puts(out, "\n");
    for (size_t i = 0; i < count; i++) {
        write_path(out, sorted[i]);
        buf_puts(out, ":\n");
    }
    free(sorted);
    return !broken ||
           err_set(err, ERR_INPUT, "a depfile cannot hold the line break in '%s'", broken);
}
