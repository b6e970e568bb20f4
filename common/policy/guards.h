/*
 * What surrounds a buffer, so that an access outside it shows. Every repro has a copy of this file.
 *
 *     | unmapped | slack | buffer | slack | unmapped |
 *
 * A buffer ends as near the unmapped range as its alignment allows. A GPU does not tell where a
 * fault was, so there a writable buffer has a wider slack, in which an overrun can be found and
 * named. The slack of a writable buffer holds a canary; that of an input holds FLOAT_POISON.
 */
#ifndef ISOTUNE_GUARDS_H
#define ISOTUNE_GUARDS_H

#include <stdio.h>

#include "common/job/element.h"

enum {
    BUFFER_ALIGNMENT = 256,
    GUARD_BYTES = 2 << 20, /* the least that is unmapped on each side */
    GPU_SLACK_BYTES = 256 << 10,
    DIAGNOSIS_SLACK_BYTES = 16 << 20 /* in the second run, after an illegal address */
};

/* The pattern of eight bytes in the slack of the job's argument `index`. */
static inline word canary_for(size_t index)
{
    /*
     * Ordinary numbers in every type, so that arithmetic in place changes them. Neighbours differ,
     * so that a copy from one slack to another shows.
     */
    return 0x3b3d39373a3c3e35ULL ^ 0x0101010101010101ULL * (index % 16);
}

/* An access near a buffer, or inside an input. */
struct overrun {
    const char *name;
    size_t buffer_bytes;
    long long element_bytes, offset; /* the latter in bytes, from the buffer's start */
    bool surely_write;
};

/* Such as "write past the end of out, at out[1024]". A signal handler may call it. */
static inline void overrun_describe(char *out, size_t size, struct overrun overrun)
{
    long long offset = overrun.offset, step = overrun.element_bytes;
    const char *place = offset < 0                              ? "before the start of"
                        : (size_t)offset < overrun.buffer_bytes ? "into the input"
                                                                : "past the end of";
    (void)snprintf(out, size, "%s %s %.200s, at %.200s[%lld]",
                   overrun.surely_write ? "write" : "read or write", place, overrun.name,
                   overrun.name, (offset < 0 ? offset - step + 1 : offset) / step);
}

#endif
