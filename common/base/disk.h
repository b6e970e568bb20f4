/* The room on a file system. */
#ifndef ISOTUNE_DISK_H
#define ISOTUNE_DISK_H

enum {
    DISK_INODE_BYTES = 32 << 10, /* what an inode counts as */
    DISK_FULL_BYTES = 1 << 20    /* with less room, a write may have failed */
};

/* For this user, in blocks or inodes, whichever run out first. INFINITY if that is not known. */
double disk_free_bytes(const char *path);

#endif
