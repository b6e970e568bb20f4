/* Stand-ins for the standard headers, which NVRTC lacks and kernels written for nvcc use. */
#ifndef ISOTUNE_NVRTC_SHIMS_H
#define ISOTUNE_NVRTC_SHIMS_H

#include <stddef.h>

struct shim {
    const char *names; /* separated by spaces */
    const char *text;
};

extern const struct shim NVRTC_SHIMS[];
extern const size_t NVRTC_SHIM_COUNT;
/* What nvcc declares unasked: INFINITY, INT_MAX, uint and the like, and the sized integers. */
extern const char NVRTC_PRELUDE[], NVRTC_PRELUDE_INTEGERS[];

#endif
