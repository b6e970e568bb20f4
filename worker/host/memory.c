#include "worker/host/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A region's handle is one more than its memfd while it is shareable, and otherwise zero. */

size_t host_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static bool refuse(const char *what, struct region *region, struct failure *failure)
{
    err_errno(&failure->err, ERR_MACHINE, "cannot %s host memory", what);
    host_region_release(region);
    return false;
}

static bool reserve(size_t bytes, struct region *out)
{
    char *start = mmap(NULL, bytes + 2 * GUARD_BYTES, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *out = (struct region){0};
    if (start != MAP_FAILED)
        *out = (struct region){.address = (word)(start + GUARD_BYTES), .bytes = bytes};
    return start != MAP_FAILED;
}

static bool map(const struct region *region, int protection, int flags, int fd)
{
    return mmap((void *)region->address, region->bytes, protection, flags | MAP_FIXED, fd, 0) !=
           MAP_FAILED;
}

/* Private, because older kernels refuse even a read-only shared mapping of a sealed file. */
static bool map_read_only(const struct region *region, int fd)
{
    return map(region, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd);
}

static bool map_new_file(struct region *region)
{
    int fd = memfd_create("isotune-buffer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    region->handle = fd < 0 ? 0 : (word)fd + 1;
    return fd >= 0 && ftruncate(fd, (off_t)region->bytes) == 0 &&
           map(region, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
}

bool host_region_allocate(size_t bytes, bool shareable, struct region *out, struct failure *failure)
{
    if (reserve(bytes, out) &&
        (shareable ? map_new_file(out)
                   : map(out, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1)))
        return true;
    if (errno == ENOMEM)
        failure->outcome = OUTCOME_OUT_OF_MEMORY;
    return refuse("allocate", out, failure);
}

bool host_region_share(struct region *region, int *fd, struct failure *failure)
{
    *fd = (int)region->handle - 1;
    if (!map(region, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1) ||
        fcntl(*fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0 ||
        !map_read_only(region, *fd))
        return refuse("share", region, failure);
    region->handle = 0;
    return true;
}

bool host_region_import(int fd, size_t bytes, struct region *out, struct failure *failure)
{
    return ((out->bytes || reserve(bytes, out)) && map_read_only(out, fd)) ||
           refuse("map shared", out, failure);
}

void host_region_release(struct region *region)
{
    if (region->handle)
        close((int)region->handle - 1);
    if (region->bytes)
        munmap((char *)region->address - GUARD_BYTES, region->bytes + 2 * GUARD_BYTES);
    *region = (struct region){0};
}
