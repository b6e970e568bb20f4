/*
 * The headers that NVRTC opens, or looks for in vain. It has no depfile, but it runs in this
 * process and opens them with fopen, so the worker defines that function and passes the calls on.
 * A compiler may write nowhere, so the files of a precompiled header are made in memory.
 */
#ifndef ISOTUNE_NVRTC_READS_H
#define ISOTUNE_NVRTC_READS_H

#include "common/base/string_list.h"

/* NVRTC wants an output that is not there until it opens it. So this descriptor is made then. */
#define NVRTC_OUTPUT_FD 99
#define NVRTC_OUTPUT_PATH "/proc/self/fd/99"

/* Adds to `paths` from now on; NULL ends that. */
void nvrtc_reads_record(struct string_list *paths);

#endif
