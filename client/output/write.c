#include "client/output/write.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/interrupt.h"
#include "common/base/file.h"
#include "common/base/mem.h"

bool output_holds(const char *path, const struct buf *bytes)
{
    struct buf old = {0};
    struct err ignored;
    bool same = file_read(path, bytes->len, &old, &ignored) && old.len == bytes->len &&
                memcmp(buf_text(&old), buf_text(bytes), old.len) == 0;
    buf_clear(&old);
    return same;
}

static bool write_in_place(const char *path, const struct buf *bytes, struct err *err)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = (fd >= 0 && file_write_fd(fd, buf_text(bytes), bytes->len)) ||
                   err_errno(err, ERR_MACHINE, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    return written;
}

static bool is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool output_is_replaced(const char *path)
{
    struct stat status;
    return !is_standard_output(path) && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

bool output_write(const char *path, const struct buf *bytes, struct err *err)
{
    struct stat status;
    if (is_standard_output(path)) {
        (void)fwrite(buf_text(bytes), 1, bytes->len, stdout); /* checked when the program ends */
        return true;
    }
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return write_in_place(path, bytes, err);
    if (exists && (size_t)status.st_size == bytes->len && output_holds(path, bytes))
        return true;
    char *target = realpath(path, NULL);
    interrupt_hold();
    bool written = file_make_parents(path, 0777, err) &&
                   file_replace(target ? target : path, buf_text(bytes), bytes->len,
                                exists ? status.st_mode & 0777 : 0666, err);
    interrupt_release();
    free(target);
    return written;
}

char *output_save_copy(const char *path, const struct buf *bytes, struct err *err)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char *copy = NULL;
    for (int number = 1; !copy || (access(copy, F_OK) == 0 && !output_holds(copy, bytes));
         number++) {
        free(copy);
        copy = xasprintf("%.*s.%s.%d", (int)(name - path), path, name, number);
    }
    if (output_write(copy, bytes, err))
        return copy;
    free(copy);
    return NULL;
}

bool output_touch(const char *path, struct err *err)
{
    if (!file_make_parents(path, 0777, err))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    bool touched = (fd >= 0 && futimens(fd, NULL) == 0) ||
                   err_errno(err, ERR_MACHINE, "cannot touch %s", path);
    if (fd >= 0)
        close(fd);
    return touched;
}

void output_copy_time(const char *from, const char *to)
{
    struct stat status;
    if (stat(from, &status) == 0)
        (void)utimensat(AT_FDCWD, to, (struct timespec[]){status.st_atim, status.st_mtim}, 0);
}
