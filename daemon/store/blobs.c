#include "daemon/store/blobs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/mem.h"

/*
 * A power cut could leave a short file under a name that vouches for it. So a large file is synced
 * before it gets its name. Thousands of syncs would stall the daemon, so a small one is hashed
 * again instead, when a later daemon first needs it.
 */
enum {
    SMALL_BYTES = 256 << 10,
    BLOCK_BYTES = 4096
};

struct account {
    uid_t owner;
    int64_t bytes, uploading; /* the second is part of the first */
};

struct blobs {
    char *folder;
    struct account *accounts;
    size_t account_count;
    double opened; /* Unix time */
};

static char *path_of(const struct blobs *blobs, uid_t owner, const char *name)
{
    return xasprintf("%s/%u/%s", blobs->folder, (unsigned)owner, name);
}

static struct account *account_of(struct blobs *blobs, uid_t owner)
{
    for (size_t i = 0; i < blobs->account_count; i++)
        if (blobs->accounts[i].owner == owner)
            return &blobs->accounts[i];
    blobs->accounts =
        xreallocarray(blobs->accounts, blobs->account_count + 1, sizeof *blobs->accounts);
    blobs->accounts[blobs->account_count] = (struct account){.owner = owner};
    return &blobs->accounts[blobs->account_count++];
}

/* What a file of that length is counted as: whole blocks, and at least one. */
static int64_t cost_of(int64_t length)
{
    return length ? (length + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES : BLOCK_BYTES;
}

int64_t blobs_bytes(const struct blobs *blobs)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < blobs->account_count; i++)
        bytes += blobs->accounts[i].bytes;
    return bytes;
}

int64_t blobs_bytes_of(struct blobs *blobs, uid_t owner)
{
    return account_of(blobs, owner)->bytes;
}

static glob_t find(const struct blobs *blobs, const uid_t *owner, const char *names)
{
    struct buf pattern = {0};
    for (const char *c = blobs->folder; *c; c++)
        buf_printf(&pattern, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
    if (owner)
        buf_printf(&pattern, "/%u/%s", (unsigned)*owner, names);
    else
        buf_printf(&pattern, "/*/%s", names);
    glob_t found = {0};
    glob(pattern.data, GLOB_NOSORT, NULL, &found);
    buf_clear(&pattern);
    return found;
}

static bool describe(const char *path, uid_t owner, const char *sha256, struct blob *blob)
{
    struct stat about;
    if (!digest_is_valid(sha256) || lstat(path, &about) != 0)
        return false;
    /* Making or removing a hard link sets ctime, so that is when a job last used the file. */
    double used = (double)about.st_ctim.tv_sec + (double)about.st_ctim.tv_nsec / 1e9;
    *blob = (struct blob){owner, {""}, cost_of(about.st_size), used, about.st_nlink > 1};
    memcpy(blob->sha256.hex, sha256, sizeof blob->sha256.hex);
    return true;
}

static int by_use(const void *a, const void *b)
{
    double first = ((const struct blob *)a)->used, second = ((const struct blob *)b)->used;
    return (first > second) - (first < second);
}

struct blob *blobs_list(const struct blobs *blobs, const uid_t *owner, size_t *count)
{
    glob_t found = find(blobs, owner, "*");
    struct blob *list = xcalloc(found.gl_pathc + 1, sizeof *list);
    *count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        uid_t user = (uid_t)strtoul(path + strlen(blobs->folder) + 1, NULL, 10);
        *count += describe(path, user, strrchr(path, '/') + 1, &list[*count]);
    }
    qsort(list, *count, sizeof *list, by_use);
    globfree(&found);
    return list;
}

void blobs_recount(struct blobs *blobs)
{
    for (size_t i = 0; i < blobs->account_count; i++)
        blobs->accounts[i].bytes = blobs->accounts[i].uploading;
    size_t count = 0;
    struct blob *list = blobs_list(blobs, NULL, &count);
    for (size_t i = 0; i < count; i++)
        account_of(blobs, list[i].owner)->bytes += list[i].bytes;
    free(list);
}

struct blobs *blobs_new(const char *folder)
{
    struct blobs *blobs = xcalloc(1, sizeof *blobs);
    blobs->folder = xstrdup(folder);
    blobs->opened = clock_unix_s();
    glob_t unfinished = find(blobs, NULL, "partial-*");
    for (size_t i = 0; i < unfinished.gl_pathc; i++)
        unlink(unfinished.gl_pathv[i]);
    globfree(&unfinished);
    blobs_recount(blobs);
    return blobs;
}

void blobs_free(struct blobs *blobs)
{
    if (!blobs)
        return;
    free(blobs->accounts);
    free(blobs->folder);
    free(blobs);
}

bool blobs_remove(struct blobs *blobs, const struct blob *blob)
{
    char *path = path_of(blobs, blob->owner, blob->sha256.hex);
    bool removed = unlink(path) == 0;
    if (removed)
        account_of(blobs, blob->owner)->bytes -= blob->bytes;
    free(path);
    return removed;
}

static bool has_digest(const char *path, const char *sha256)
{
    struct buf bytes = {0};
    struct err err;
    bool has = file_read(path, SMALL_BYTES, &bytes, &err) &&
               !strcmp(digest_of(buf_text(&bytes), bytes.len).hex, sha256);
    buf_clear(&bytes);
    return has;
}

bool blobs_has(struct blobs *blobs, uid_t owner, const char *sha256)
{
    struct blob blob;
    char *path = path_of(blobs, owner, sha256);
    bool found = describe(path, owner, sha256, &blob);
    if (found && blob.bytes <= SMALL_BYTES && blob.used < blobs->opened &&
        !has_digest(path, sha256)) {
        blobs_remove(blobs, &blob);
        found = false;
    }
    free(path);
    return found;
}

bool blobs_lay_out(const struct blobs *blobs, uid_t owner, const cJSON *files, const char *target,
                   struct err *err)
{
    bool ok = file_make_folders(target, 0700, err);
    for (const cJSON *file = files->child; ok && file; file = file->next) {
        char *from = path_of(blobs, owner, file->valuestring);
        char *to = xasprintf("%s/%s", target, file->string);
        ok = link(from, to) == 0 ||
             (errno == ENOENT && file_make_parents(to, 0700, err) && link(from, to) == 0);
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

static bool cannot_keep(const struct upload *upload, struct err *err)
{
    return err_errno(err, ERR_MACHINE, "cannot keep a file in %s", upload->blobs->folder);
}

static bool upload_begin(struct upload *upload, struct err *err)
{
    char *path = path_of(upload->blobs, upload->owner, "partial-XXXXXX");
    if (!file_make_parents(path, 0700, err) ||
        ((upload->fd = mkostemp(path, O_CLOEXEC)) < 0 && !cannot_keep(upload, err))) {
        free(path);
        return false;
    }
    upload->path = path;
    hasher_init(&upload->hasher);
    return true;
}

int64_t upload_cost(const struct upload *upload, size_t len)
{
    return cost_of(upload->bytes + (int64_t)len) - (upload->path ? cost_of(upload->bytes) : 0);
}

bool upload_append(struct upload *upload, const void *data, size_t len, struct err *err)
{
    int64_t cost = upload_cost(upload, len);
    if (!upload->path && !upload_begin(upload, err))
        return false;
    account_of(upload->blobs, upload->owner)->bytes += cost;
    account_of(upload->blobs, upload->owner)->uploading += cost;
    upload->bytes += (int64_t)len;
    hasher_add(&upload->hasher, data, len);
    if (!file_write_fd(upload->fd, data, len))
        return cannot_keep(upload, err);
    /* Writing out as it comes keeps the last sync short. */
    if (upload->bytes > SMALL_BYTES)
        sync_file_range(upload->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

bool upload_finish(struct upload *upload, const char *sha256, struct err *err)
{
    if (strcmp(hasher_finish(&upload->hasher).hex, sha256) != 0)
        return err_set(err, ERR_INPUT, "the uploaded bytes do not have the SHA-256 %s", sha256);
    if (blobs_has(upload->blobs, upload->owner, sha256))
        return true;
    char *path = path_of(upload->blobs, upload->owner, sha256);
    bool kept = (fchmod(upload->fd, 0500) == 0 &&
                 (upload->bytes <= SMALL_BYTES || fdatasync(upload->fd) == 0) &&
                 rename(upload->path, path) == 0) ||
                cannot_keep(upload, err);
    if (kept)
        account_of(upload->blobs, upload->owner)->bytes += cost_of(upload->bytes);
    free(path);
    return kept;
}

void upload_clear(struct upload *upload)
{
    if (upload->path) {
        account_of(upload->blobs, upload->owner)->bytes -= cost_of(upload->bytes);
        account_of(upload->blobs, upload->owner)->uploading -= cost_of(upload->bytes);
        unlink(upload->path);
        close(upload->fd);
        free(upload->path);
    }
    *upload = (struct upload){.blobs = upload->blobs, .owner = upload->owner};
}
