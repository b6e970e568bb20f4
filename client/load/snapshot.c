/* The bytes of a snapshot. They stay on disk until they are asked for. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/load/gather.h"
#include "common/base/file.h"
#include "common/base/mem.h"

static int compare_with_file(const void *name, const void *file)
{
    return strcmp(name, ((const struct snapshot_file *)file)->name);
}

const struct snapshot_file *snapshot_find(const struct snapshot *snapshot, const char *name)
{
    if (snapshot->count == 0)
        return NULL;
    return bsearch(name, snapshot->files, snapshot->count, sizeof *snapshot->files,
                   compare_with_file);
}

bool snapshot_read(const struct snapshot_file *file, struct buf *out, struct err *err)
{
    size_t start = out->len;
    if (!file->path)
        return true;
    if (!file_read(file->path, SIZE_MAX / 2, out, err))
        return false;
    struct digest digest = digest_of(buf_text(out) + start, out->len - start);
    return strcmp(digest.hex, file->digest.hex) == 0 ||
           err_set(err, ERR_INPUT, "%s changed while it was being read; try again", file->path);
}

bool snapshot_write(const struct snapshot *snapshot, const char *folder, struct err *err)
{
    bool ok = file_make_folders(folder, 0777, err);
    for (size_t i = 0; ok && i < snapshot->count; i++) {
        const struct snapshot_file *file = &snapshot->files[i];
        char *path = xasprintf("%s/%s", folder, file->name);
        mode_t mode = file->path && access(file->path, X_OK) == 0 ? 0777 : 0666;
        struct buf bytes = {0};
        ok = snapshot_read(file, &bytes, err) && file_make_parents(path, 0777, err) &&
             file_replace(path, buf_text(&bytes), bytes.len, mode, err);
        buf_clear(&bytes);
        free(path);
    }
    return ok;
}

void snapshot_clear(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        free(snapshot->files[i].name);
        free(snapshot->files[i].path);
    }
    free(snapshot->files);
    cJSON_Delete(snapshot->digests);
    *snapshot = (struct snapshot){0};
}
