/* The resources of a kernel, read from its cubin so that no GPU is needed to know them. */
#ifndef ISOTUNE_CUBIN_H
#define ISOTUNE_CUBIN_H

#include <stddef.h>

#include "common/job/job.h"

/*
 * An entry of a compile result's `kernels`: the name, and whichever of `registers`, `shared_bytes`
 * (static), `max_threads` and `parameter_bytes` the cubin states. Takes any bytes.
 */
cJSON *cubin_describe_kernel(const void *cubin, size_t len, const char *lowered_name);
/* The name of what a pointer variable is initialised to, which the caller frees, or NULL. */
char *cubin_find_target(const void *cubin, size_t len, const char *variable);
/* Adds `dynamic_shared_bytes` to that entry, if the launch has its source compute them. */
bool cubin_add_shared_bytes(const struct buf *cubin, const struct launch *launch, size_t member,
                            size_t index, cJSON *kernel, struct err *err);

#endif
