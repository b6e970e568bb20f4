#include "formula.h"
#include "saxpy.h"

KERNEL void saxpy(float *restrict out, float a, const float *x, const float *y, int n)
{
    int i = 0;
    for (; i + ITEMS <= n; i += ITEMS)
        for (int item = 0; item < ITEMS; item++)
            out[i + item] = FORMULA(a, x[i + item], y[i + item]);
    for (; i < n; i++)
        out[i] = FORMULA(a, x[i], y[i]);
}
