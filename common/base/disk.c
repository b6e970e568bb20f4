#include "common/base/disk.h"

#include <math.h>
#include <sys/statvfs.h>
#include <unistd.h>

double disk_free_bytes(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0 || !disk.f_blocks)
        return INFINITY;
    double blocks = (double)(geteuid() ? disk.f_bavail : disk.f_bfree);
    return fmin(blocks * (double)disk.f_frsize,
                disk.f_files ? DISK_INODE_BYTES * (double)disk.f_favail : INFINITY);
}
