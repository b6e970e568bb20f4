/* What a process and all that it started take from the machine, as /proc tells. Any thread. */
#ifndef ISOTUNE_DAEMON_EXEC_FOOTPRINT_H
#define ISOTUNE_DAEMON_EXEC_FOOTPRINT_H

#include "common/base/kernel.h"

/* Free `members`. */
struct family {
    struct kinship *members;
    size_t count;
};

/* Every process that can be seen. */
struct family family_of_all(void);
/* `leader`, which comes first, its group, and their descendants. Empty if it has gone. */
struct family family_of(const struct family *all, pid_t leader);

/*
 * Their anonymous and shared memory, in RAM or swapped out, with each page counted once. Mapped
 * files, isotune's own shared buffers and the memory of an interpreter that forked the leader are
 * left out. The exact figure stalls the processes, so one that is at most `enough` may be too high.
 */
double footprint_memory_bytes(const struct family *family, double enough);
/* All that they and the children that they have reaped wrote, to files or not. */
double footprint_written_bytes(const struct family *family);
/* The files that they have open for writing and that are unlinked, or lie under `folder`. */
double footprint_open_bytes(const struct family *family, const char *folder);

#endif
