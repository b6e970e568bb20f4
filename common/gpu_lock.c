#include "common/gpu_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/mem.h"

static const char *lock_folder(void)
{
    const char *folder = getenv("ISOTUNE_LOCK_DIR");
    struct stat about;
    if (folder && *folder)
        return folder;
    /* By its mode and not by access(), so that root and other users choose alike. */
    return stat("/run/lock", &about) == 0 && (about.st_mode & S_IWOTH) ? "/run/lock" : "/tmp";
}

static int open_shared(const char *uuid, const char *ending, struct err *err)
{
    const char *folder = lock_folder();
    char *path = xasprintf("%s/isotune-%s.%s", folder, uuid, ending);
    for (char *c = path + strlen(folder) + 1; (c = strchr(c, '/'));)
        *c = '_';
    /* O_CREAT alone is refused for another user's file in a sticky folder. */
    int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = open(path, flags | O_CREAT | O_EXCL, 0444);
    if (fd >= 0)
        fchmod(fd, 0444);
    else if (errno == EEXIST || errno == EROFS)
        fd = open(path, flags);
    if (fd < 0)
        err_errno(err, ERR_MACHINE, "cannot open the GPU's lock %s (ISOTUNE_LOCK_DIR moves it)",
                  path);
    free(path);
    return fd;
}

bool gpu_lock_init(struct gpu_lock *lock, const char *uuid, struct err *err)
{
    lock->queue_fd = open_shared(uuid, "queue", err);
    lock->turn_fd = lock->queue_fd < 0 ? -1 : open_shared(uuid, "lock", err);
    if (lock->turn_fd < 0)
        gpu_lock_clear(lock);
    return lock->turn_fd >= 0;
}

void gpu_lock_clear(struct gpu_lock *lock)
{
    if (lock->queue_fd >= 0)
        close(lock->queue_fd);
    if (lock->turn_fd >= 0)
        close(lock->turn_fd);
    lock->queue_fd = lock->turn_fd = -1;
}

bool gpu_lock_try(struct gpu_lock *lock)
{
    if (flock(lock->queue_fd, LOCK_EX | LOCK_NB) != 0 ||
        flock(lock->turn_fd, LOCK_EX | LOCK_NB) != 0)
        return false;
    flock(lock->queue_fd, LOCK_UN);
    return true;
}

void gpu_lock_release(struct gpu_lock *lock)
{
    flock(lock->turn_fd, LOCK_UN);
    flock(lock->queue_fd, LOCK_UN);
}
