/* What the running Linux kernel offers. */
#ifndef ISOTUNE_KERNEL_H
#define ISOTUNE_KERNEL_H

/* Version 1 refuses every rename between folders, which build tools and frameworks need. */
enum {
    LANDLOCK_FOR_HOST_CODE = 2
};

/* 0 without Landlock. */
int kernel_landlock_version(void);

#endif
