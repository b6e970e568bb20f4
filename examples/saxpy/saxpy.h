/* out = a * x + y, on the GPU (saxpy.cu) or on the host (saxpy_host.c). */

/* The winner's macros. While tuning this header is empty, and each candidate brings its own. */
#include "saxpy_tuned.h"

#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#else
#define KERNEL
#endif

KERNEL void saxpy(float *out, float a, const float *x, const float *y, int n);
