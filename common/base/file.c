#include "common/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mem.h"

static bool too_large(size_t max_bytes, struct err *err)
{
    return err_set(err, ERR_INPUT, "larger than the limit of %zu bytes", max_bytes);
}

/* The size is only a hint: a file can grow, and those under /proc claim to be empty. */
static bool read_to_end(int fd, size_t size, size_t max_bytes, struct buf *out, struct err *err)
{
    for (size_t total = 0;;) {
        size_t room = total < size ? size - total + 4096 : 4096;
        ssize_t got = pread(fd, buf_reserve(out, room), room, (off_t)total);
        if (got == 0)
            return true;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return err_errno(err, ERR_MACHINE, "cannot read");
        buf_commit(out, got);
        total += got;
        if (total > max_bytes)
            return too_large(max_bytes, err);
    }
}

bool file_read_fd(int fd, size_t max_bytes, struct buf *out, struct err *err)
{
    struct stat status;
    size_t before = out->len;
    if (fstat(fd, &status) != 0)
        return err_errno(err, ERR_MACHINE, "cannot read");
    if (!S_ISREG(status.st_mode))
        return err_set(err, ERR_INPUT, "%s",
                       S_ISDIR(status.st_mode) ? "is a folder, not a file" : "not a regular file");
    if ((size_t)status.st_size > max_bytes)
        return too_large(max_bytes, err);
    if (read_to_end(fd, status.st_size, max_bytes, out, err))
        return true;
    out->len = before;
    buf_commit(out, 0);
    return false;
}

int file_open(const char *path, struct err *err)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        bool exhausted = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
        err_errno(err, exhausted ? ERR_MACHINE : ERR_INPUT, "%s", path);
    }
    return fd;
}

bool file_read(const char *path, size_t max_bytes, struct buf *out, struct err *err)
{
    int fd = file_open(path, err);
    if (fd < 0)
        return false;
    bool ok = file_read_fd(fd, max_bytes, out, err);
    close(fd);
    return ok || err_prefix(err, "%s", path);
}

bool file_write_fd(int fd, const void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t wrote = write(fd, (const char *)data + done, len - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        if (wrote > 0)
            done += wrote;
    }
    return true;
}

/*
 * Creates a temporary file in the folder of `path`. It does not use mkstemp, whose files ignore the
 * umask, nor the name of `path`, which may already be as long as a name can be.
 */
static int create_beside(const char *path, mode_t mode, char **name)
{
    const char *slash = strrchr(path, '/');
    int folder_len = slash ? (int)(slash - path) + 1 : 0;
    for (unsigned attempt = 0;; attempt++) {
        *name = xasprintf("%.*s.isotune-%d-%u.tmp", folder_len, path, (int)gettid(), attempt);
        int fd = open(*name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd >= 0 || errno != EEXIST)
            return fd;
        free(*name);
    }
}

bool file_replace(const char *path, const void *data, size_t len, mode_t mode, struct err *err)
{
    char *temporary = NULL;
    int fd = create_beside(path, mode, &temporary);
    bool ok = fd >= 0 && file_write_fd(fd, data, len);
    if (fd >= 0 && close(fd) != 0)
        ok = false;
    if (!ok || rename(temporary, path) != 0) {
        ok = err_errno(err, ERR_MACHINE, "cannot write %s", path);
        if (fd >= 0)
            unlink(temporary);
    }
    free(temporary);
    return ok;
}

int file_in_memory(const char *name, const void *data, size_t len, struct err *err)
{
    const int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && file_write_fd(fd, data, len) && fcntl(fd, F_ADD_SEALS, seals) == 0 &&
        lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    err_errno(err, ERR_MACHINE, "cannot keep %s in memory", name);
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool make_folder(const char *path, mode_t mode, struct err *err)
{
    if (mkdir(path, mode) == 0)
        return true;
    int cause = errno;
    if (is_folder(path))
        return true;
    errno = cause == EEXIST ? ENOTDIR : cause;
    return err_errno(err, ERR_MACHINE, "cannot make the folder %s", path);
}

bool file_make_folders(const char *path, mode_t mode, struct err *err)
{
    if (is_folder(path))
        return true;
    return file_make_parents(path, mode, err) && make_folder(path, mode, err);
}

bool file_make_parents(const char *path, mode_t mode, struct err *err)
{
    char *prefix = xstrdup(path);
    bool ok = true;
    for (char *at = prefix; ok && *at; at++) {
        if (*at != '/' || at == prefix)
            continue;
        *at = '\0';
        ok = is_folder(prefix) || make_folder(prefix, mode, err);
        *at = '/';
    }
    free(prefix);
    return ok;
}

char *file_make_temporary_folder(struct err *err)
{
    const char *base = getenv("TMPDIR");
    char *path = xasprintf("%s/isotune-XXXXXX", base && base[0] == '/' ? base : "/tmp");
    if (mkdtemp(path))
        return path;
    err_errno(err, ERR_MACHINE, "cannot make the folder %s", path);
    free(path);
    return NULL;
}

void file_remove_tree(const char *path)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk)
        return;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_D)
            remove(entry->fts_accpath);
        else if ((entry->fts_statp->st_mode & S_IRWXU) != S_IRWXU) /* a read-only folder */
            (void)!fchmodat(AT_FDCWD, entry->fts_accpath, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    }
    fts_close(walk);
}

char *file_beside_program(const char *relative)
{
    char program[PATH_MAX];
    ssize_t len = readlink("/proc/self/exe", program, sizeof program);
    const char *slash = len > 0 ? memrchr(program, '/', len) : NULL;
    if (!slash)
        return xstrdup(relative);
    return xasprintf("%.*s/%s", (int)(slash - program), program, relative);
}

char *file_relative_path(const char *path, const char *here)
{
    size_t shared = 0;
    for (size_t i = 0; path[i] && (i == 0 || here[i - 1]); i++) {
        if (path[i] == '/' && (here[i] == '/' || !here[i]))
            shared = i;
        if (path[i] != here[i])
            break;
    }
    struct buf relative = {0};
    for (const char *at = here + shared; *at; at++)
        buf_puts(&relative, *at == '/' && at[1] ? "../" : "");
    buf_puts(&relative, path + shared + 1);
    return buf_take(&relative);
}
