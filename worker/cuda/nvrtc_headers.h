/*
 * The headers that NVRTC gets from memory: the shims, and a wrapper for each toolkit header that
 * the snapshot includes. Both hide the config's macros while they are read, so that a parameter
 * named T or size cannot break them.
 */
#ifndef ISOTUNE_NVRTC_HEADERS_H
#define ISOTUNE_NVRTC_HEADERS_H

#include "common/job/plan.h"
#include "worker/child.h"

/* The header that defines the hidden macros. No other depends on their values. */
#define HEADERS_MACROS "isotune/macros"
/* While this macro is defined, the hidden ones stay undefined after a header too. */
#define HEADERS_AHEAD "__ISOTUNE_AHEAD"
/*
 * Define this macro with --minimal. A header that cannot do with that option then ends the compile
 * at once, where it would have failed a second later, and the log has that name.
 */
#define HEADERS_MINIMAL "__ISOTUNE_MINIMAL"

/* Zero-initialise it. */
struct headers {
    struct string_list names, texts;
    struct string_list hidden; /* the names of the macros that they do not see */
    struct buf visible;        /* the lines that define the others */
    struct buf rest;           /* all other lines of the macros */
};

/* Scans the current folder, the snapshot, unless `job` is NULL. `folders` are the toolkit's. */
void headers_collect(struct headers *headers, const struct job *job, const char *macros,
                     const struct string_list *folders);
void headers_clear(struct headers *headers);

#endif
