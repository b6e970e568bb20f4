#include <stdio.h>
#include <stdlib.h>

#include "saxpy.h"

static void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "saxpy: %s\n", cudaGetErrorString(status));
    exit(1);
}

int main()
{
    const int n = PROBLEM_N;
    float *x;
    check(cudaMallocManaged(&x, 3 * sizeof(float) * n));
    float *y = x + n, *out = y + n;
    for (int i = 0; i < n; i++) {
        x[i] = i % 100;
        y[i] = 1;
        out[i] = 0;
    }
    saxpy<<<LAUNCH_GRID_X, LAUNCH_BLOCK_X>>>(out, 2, x, y, n);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());

    int wrong = 0;
    for (int i = 0; i < n; i++)
        wrong += out[i] != 2 * (i % 100) + 1;
    printf("saxpy on the GPU with BLOCK=%d,ITEMS=%d: %d of %d wrong\n", BLOCK, ITEMS, wrong, n);
    check(cudaFree(x));
    return wrong != 0;
}
