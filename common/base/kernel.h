/* What the running Linux kernel offers, and what it tells in /proc and /sys. */
#ifndef ISOTUNE_KERNEL_H
#define ISOTUNE_KERNEL_H

#include <stdbool.h>
#include <sys/types.h>

/* Version 1 refuses every rename between folders, which build tools and frameworks need. */
enum {
    LANDLOCK_FOR_HOST_CODE = 2
};

/* 0 without Landlock. */
int kernel_landlock_version(void);

/* The number after `label` at the start of a line of that file, or `otherwise`. */
double kernel_read_number(const char *folder, const char *name, const char *label,
                          double otherwise);

struct kinship {
    pid_t pid, parent, group, session;
};

/* False if the process has gone. */
bool kernel_read_kinship(pid_t pid, struct kinship *out);

#endif
