/*
 * The headers that NVRTC opens, or looks for in vain. It has no depfile, but it runs in this
 * process and opens them with fopen, so the worker defines that function and passes the calls on.
 */
#ifndef ISOTUNE_NVRTC_READS_H
#define ISOTUNE_NVRTC_READS_H

#include "common/base/string_list.h"

/* Adds to `paths` from now on; NULL ends that. */
void nvrtc_reads_record(struct string_list *paths);

#endif
