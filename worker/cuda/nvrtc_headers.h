/*
 * The headers that NVRTC gets from memory: the shims, and a wrapper for each toolkit header that
 * the snapshot includes. Both hide the config's macros while they are read, so that a parameter
 * named T or size cannot break them.
 */
#ifndef ISOTUNE_NVRTC_HEADERS_H
#define ISOTUNE_NVRTC_HEADERS_H

#include "common/job/plan.h"
#include "worker/child.h"

/* Zero-initialise it. */
struct headers {
    struct string_list names, texts;
};

/* Scans the current folder, the snapshot, unless `job` is NULL. `folders` are the toolkit's. */
void headers_collect(struct headers *headers, const struct job *job, const char *macros,
                     const struct string_list *folders);
void headers_clear(struct headers *headers);

#endif
