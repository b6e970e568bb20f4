/*
 * Preloaded into the daemon, this fails its writes to files under a folder as a full disk would.
 * FAIL_WRITES names a file that holds a struct plan, which a test may change at any time.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct plan {
    int32_t first, last; /* the writes that fail, counted from 1 */
    int32_t count;       /* so far */
    char folder[1024];
};

static struct plan *plan;

__attribute__((constructor)) static void map_plan(void)
{
    const char *path = getenv("FAIL_WRITES");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (plan == MAP_FAILED)
        abort();
    close(fd);
}

static bool fails(int fd)
{
    char link[32], path[sizeof plan->folder] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (!plan || readlink(link, path, sizeof path - 1) < 0 ||
        strncmp(path, plan->folder, strlen(plan->folder)) != 0)
        return false;
    if (++plan->count < plan->first || plan->count > plan->last)
        return false;
    errno = ENOSPC;
    return true;
}

ssize_t write(int fd, const void *buf, size_t n)
{
    return fails(fd) ? -1 : syscall(SYS_write, fd, buf, n);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return fails(fd) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return pwrite64(fd, buf, n, offset);
}

/* A sync that does not fail does nothing: no test cuts the power. */
int fsync(int fd)
{
    return fails(fd) ? -1 : 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}
