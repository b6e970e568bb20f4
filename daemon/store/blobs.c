#include "daemon/store/blobs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/mem.h"

static const int64_t MAX_FILE_BYTES = INT64_C(16) << 30;
static const char PARTIAL[] = "partial-";

static char *blob_path(const char *folder, uid_t owner, const char *name)
{
    return xasprintf("%s/%u/%s", folder, (unsigned)owner, name);
}

static bool upload_begin(struct upload *upload, const char *folder, uid_t owner, struct err *err)
{
    char *path = xasprintf("%s/%u/%sXXXXXX", folder, (unsigned)owner, PARTIAL);
    if (!file_make_parents(path, 0700, err) ||
        ((upload->fd = mkostemp(path, O_CLOEXEC)) < 0 &&
         !err_errno(err, ERR_MACHINE, "cannot keep a file in %s", folder))) {
        free(path);
        return false;
    }
    upload->path = path;
    hasher_init(&upload->hasher);
    return true;
}

bool upload_append(struct upload *upload, const char *folder, uid_t owner, const void *data,
                   size_t len, struct err *err)
{
    if (!upload->path && !upload_begin(upload, folder, owner, err))
        return false;
    upload->bytes += (int64_t)len;
    if (upload->bytes > MAX_FILE_BYTES)
        return err_set(err, ERR_INPUT, "the file is over the limit of 16 GiB");
    hasher_add(&upload->hasher, data, len);
    return file_write_fd(upload->fd, data, len) ||
           err_errno(err, ERR_MACHINE, "cannot keep a file in %s", folder);
}

bool upload_finish(struct upload *upload, const char *folder, uid_t owner, const char *sha256,
                   struct err *err)
{
    if (strcmp(hasher_finish(&upload->hasher).hex, sha256) != 0)
        return err_set(err, ERR_INPUT, "the uploaded bytes do not have the SHA-256 %s", sha256);
    char *path = blob_path(folder, owner, sha256);
    /* Without the sync, a power cut could leave a short file under a name that vouches for it. */
    bool kept = (fchmod(upload->fd, 0555) == 0 && fdatasync(upload->fd) == 0 &&
                 rename(upload->path, path) == 0) ||
                err_errno(err, ERR_MACHINE, "cannot keep a file in %s", folder);
    free(path);
    return kept;
}

void upload_clear(struct upload *upload)
{
    if (upload->path) {
        unlink(upload->path);
        close(upload->fd);
        free(upload->path);
    }
    *upload = (struct upload){0};
}

bool blobs_has(const char *folder, uid_t owner, const char *sha256)
{
    char *path = blob_path(folder, owner, sha256);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

bool blobs_put(const char *folder, uid_t owner, const void *data, size_t len, struct err *err)
{
    struct digest digest = digest_of(data, len);
    struct upload upload = {0};
    bool kept = blobs_has(folder, owner, digest.hex) ||
                (upload_append(&upload, folder, owner, data, len, err) &&
                 upload_finish(&upload, folder, owner, digest.hex, err));
    upload_clear(&upload);
    return kept;
}

bool blobs_lay_out(const char *folder, uid_t owner, const cJSON *files, const char *target,
                   struct err *err)
{
    bool ok = file_make_folders(target, 0700, err);
    for (const cJSON *file = files->child; ok && file; file = file->next) {
        char *from = blob_path(folder, owner, file->valuestring);
        char *to = xasprintf("%s/%s", target, file->string);
        ok = file_make_parents(to, 0700, err) && link(from, to) == 0;
        if (!ok) {
            bool clash = errno == EEXIST || errno == ENOTDIR || errno == ENAMETOOLONG;
            err_errno(err, clash ? ERR_INPUT : ERR_MACHINE, "files: cannot lay out %s",
                      file->string);
        }
        free(from);
        free(to);
    }
    return ok;
}

static int by_use(const void *a, const void *b)
{
    double first = ((const struct blob *)a)->used, second = ((const struct blob *)b)->used;
    return (first > second) - (first < second);
}

struct blob *blobs_list(const char *folder, size_t *count)
{
    struct buf pattern = {0};
    for (const char *c = folder; *c; c++)
        buf_printf(&pattern, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
    buf_puts(&pattern, "/*/*");
    glob_t found = {0};
    glob(pattern.data, GLOB_NOSORT, NULL, &found);
    struct blob *blobs = xcalloc(found.gl_pathc + 1, sizeof *blobs);
    *count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat about;
        /* Making or removing a hard link sets ctime, so that is when a job last used the file. */
        if (lstat(found.gl_pathv[i], &about) == 0)
            blobs[(*count)++] = (struct blob){xstrdup(found.gl_pathv[i]), about.st_size,
                                              (double)about.st_ctime, about.st_nlink > 1};
    }
    qsort(blobs, *count, sizeof *blobs, by_use);
    globfree(&found);
    buf_clear(&pattern);
    return blobs;
}

void blobs_free_list(struct blob *blobs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(blobs[i].path);
    free(blobs);
}
