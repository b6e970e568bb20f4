/* A Landlock rule set that allows folders, but never one hidden folder inside them. */
#ifndef ISOTUNE_LANDLOCK_H
#define ISOTUNE_LANDLOCK_H

#include <stdint.h>

#include "common/base/err.h"

enum reach {
    REACH_READ, /* and execute */
    REACH_WRITE
};

struct landlock {
    int fd;
    uint64_t rights; /* those that the kernel can refuse */
    char *hidden;    /* a real path, or NULL */
    int error;       /* the first errno that cost a rule */
};

/* `hidden` may be NULL. */
bool landlock_init(struct landlock *rules, const char *hidden, struct err *err);
/*
 * Allows a file, or all under a folder but the hidden one. A missing path or NULL is ignored.
 * Rules only add, so a folder above the hidden one is allowed entry by entry: nothing new can be
 * made directly in it, and the right to list it reaches the names in the hidden folder too.
 */
void landlock_allow(struct landlock *rules, const char *path, enum reach reach);
/* Also inside the hidden folder. */
void landlock_reveal(struct landlock *rules, const char *path, enum reach reach);
/* Binds this thread and what it starts from now on, and releases `rules`. */
bool landlock_enforce(struct landlock *rules, struct err *err);

#endif
