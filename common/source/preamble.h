/*
 * The system headers that a CUDA source includes for every config, before any of its code. They can
 * be read ahead of the source, and so be precompiled. The daemon and the compiler both ask here.
 */
#ifndef ISOTUNE_SOURCE_PREAMBLE_H
#define ISOTUNE_SOURCE_PREAMBLE_H

#include "common/job/plan.h"

struct preamble {
    struct string_list headers; /* in order; none of them is in the snapshot */
    /* Includes them, with the toolkit settings that the source defines on the way. */
    struct buf text;
    struct string_list settings; /* the names of those */
    /*
     * The other macros that the source sets or tests before the last of the headers. Reading ahead
     * changes nothing unless a header uses one of them.
     */
    struct string_list names;
    bool is_slow; /* one of the headers takes about a second to read */
};

/* Follows includes through the snapshot in `folder`, and stops where it is not sure. */
void preamble_init(struct preamble *preamble, const struct plan *plan, const char *folder);
void preamble_clear(struct preamble *preamble);

#endif
