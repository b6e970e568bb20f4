#include "formula.h"
#include "saxpy.h"

KERNEL void saxpy(float *out, float a, const float *x, const float *y, int n)
{
    int i = blockIdx.x * BLOCK * ITEMS + threadIdx.x;
#pragma unroll
    for (int item = 0; item < ITEMS; item++, i += BLOCK)
        if (i < n)
            out[i] = FORMULA(a, x[i], y[i]);
}
