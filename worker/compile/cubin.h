/* The resources of a kernel, read from its cubin so that no GPU is needed to know them. */
#ifndef ISOTUNE_CUBIN_H
#define ISOTUNE_CUBIN_H

#include <stddef.h>

#include "common/base/json.h"

/*
 * An entry of a compile result's `kernels`: the name, and whichever of `registers`, `shared_bytes`
 * (static), `max_threads` and `parameter_bytes` the cubin states. Takes any bytes.
 */
cJSON *cubin_describe_kernel(const void *cubin, size_t len, const char *lowered_name);

#endif
