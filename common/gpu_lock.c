#include "common/gpu_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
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

/* NFS locks only what is open for writing. An older isotune made these files read-only. */
static int open_existing(const char *path, int flags)
{
    int fd = open(path, flags | O_RDWR);
    return fd >= 0 ? fd : open(path, flags | O_RDONLY);
}

/* A file system that refuses would otherwise look like a holder who never lets go. */
static bool can_lock(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 ? flock(fd, LOCK_UN) == 0 : errno == EWOULDBLOCK;
}

static int open_shared(const char *uuid, const char *ending, struct err *err)
{
    const char *folder = lock_folder();
    char *path = xasprintf("%s/isotune-%s.%s", folder, uuid, ending);
    for (char *c = path + strlen(folder) + 1; (c = strchr(c, '/'));)
        *c = '_';
    /* O_CREAT alone is refused for another user's file in a sticky folder. */
    int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = open(path, flags | O_RDWR | O_CREAT | O_EXCL, 0666);
    if (fd >= 0) {
        fchmod(fd, 0666); /* so that any user may set its time, and lock it on NFS */
        futimens(fd, (struct timespec[2]){0});
    } else if (errno == EEXIST || errno == EROFS) {
        fd = open_existing(path, flags);
    }
    if (fd < 0 || !can_lock(fd)) {
        err_errno(err, ERR_MACHINE, "cannot %s the GPU's lock %s (ISOTUNE_LOCK_DIR moves it)",
                  fd < 0 ? "open" : "take", path);
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    free(path);
    return fd;
}

bool gpu_lock_init(struct gpu_lock *lock, const char *uuid, struct err *err)
{
    *lock = (struct gpu_lock){.queue_fd = open_shared(uuid, "queue", err)};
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
    lock->is_held = true;
    return true;
}

void gpu_lock_release(struct gpu_lock *lock)
{
    if (lock->is_held) {
        lock->held_unix_s = clock_unix_s();
        futimens(lock->turn_fd, NULL);
    }
    lock->is_held = false;
    flock(lock->turn_fd, LOCK_UN);
    flock(lock->queue_fd, LOCK_UN);
}

double gpu_lock_rested_s(struct gpu_lock *lock)
{
    struct stat about = {0};
    if (lock->is_held || flock(lock->turn_fd, LOCK_SH | LOCK_NB) != 0) {
        lock->held_unix_s = clock_unix_s();
        return 0;
    }
    fstat(lock->turn_fd, &about);
    flock(lock->turn_fd, LOCK_UN);
    double stamp_s = (double)about.st_mtim.tv_sec + 1e-9 * (double)about.st_mtim.tv_nsec;
    return clock_unix_s() - fmax(stamp_s, lock->held_unix_s);
}
