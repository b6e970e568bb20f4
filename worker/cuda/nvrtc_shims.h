/* Stand-ins for the standard headers, which NVRTC lacks and kernels written for nvcc use. */
#ifndef ISOTUNE_NVRTC_SHIMS_H
#define ISOTUNE_NVRTC_SHIMS_H

#include <stddef.h>

#include "common/base/string_list.h"

struct shim {
    const char *names; /* separated by spaces */
    const char *text;
};

extern const struct shim NVRTC_SHIMS[];
extern const size_t NVRTC_SHIM_COUNT;
/* What nvcc declares unasked: INFINITY, INT_MAX, uint and the like, and the sized integers. */
extern const char NVRTC_PRELUDE[], NVRTC_PRELUDE_INTEGERS[];

/*
 * Up to CUDA 12.4, libcu++ includes its own headers as "limits" or "climits", and NVRTC would give
 * it our substitutes. Rewrites the wrapped `text` of that name so that inside the toolkit's headers
 * it means libcu++'s.
 */
void shims_yield_to_libcudacxx(const struct string_list *folders, const char *name, char **text);

#endif
