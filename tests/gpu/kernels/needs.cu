/* Kernels that need more than a grid, a block and plain arguments. Each doubles x. */
#include <cooperative_groups.h>

struct Tag {
};
template <int ROWS> struct Tile {
    float values[ROWS][256];
};

__constant__ float factor;

__global__ void across_grid(float *y, const float *x, float *sums, int n)
{
    int first = blockIdx.x * blockDim.x + threadIdx.x, step = gridDim.x * blockDim.x;
    for (int i = first; i < n; i += step)
        sums[n - 1 - i] = x[i];
    cooperative_groups::this_grid().sync();
    for (int i = first; i < n; i += step)
        y[n - 1 - i] = 2 * sums[i];
}

__global__ void primary(float *sums, const float *x)
{
    asm volatile("griddepcontrol.launch_dependents;");
    for (long long start = clock64(); clock64() - start < 100000;) {
    }
    sums[blockIdx.x * blockDim.x + threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x];
}

template <bool WAITS> __global__ void dependent(float *y, const float *sums)
{
    if (WAITS)
        asm volatile("griddepcontrol.wait;" ::: "memory");
    y[blockIdx.x * blockDim.x + threadIdx.x] = 2 * sums[blockIdx.x * blockDim.x + threadIdx.x];
}

template <int ROWS> static __global__ void through_shared(Tag, float *const *ys, const float *x)
{
    extern __shared__ char bytes[];
    float *slot = &reinterpret_cast<Tile<ROWS> *>(bytes)->values[ROWS - 1][threadIdx.x];
    *(volatile float *)slot = x[blockIdx.x * blockDim.x + threadIdx.x];
    ys[blockIdx.x][threadIdx.x] = factor * *(volatile float *)slot;
}

__global__ void spread(float *sums, const float *x, int step)
{
    sums[(blockIdx.x * blockDim.x + threadIdx.x) * step] = x[blockIdx.x * blockDim.x + threadIdx.x];
}

__global__ void gather(float *y, const float *sums, int step)
{
    y[blockIdx.x * blockDim.x + threadIdx.x] =
        factor * sums[(blockIdx.x * blockDim.x + threadIdx.x) * step];
}

__global__ void plain(float *y, const float *x)
{
    y[blockIdx.x * blockDim.x + threadIdx.x] = 2 * x[blockIdx.x * blockDim.x + threadIdx.x];
}

#ifndef __CUDACC_RTC__
void launch_spread(float *sums, const float *x, int step, int n)
{
    spread<<<n / 256, 256>>>(sums, x, step);
}

void launch_gather(float *y, const float *sums, int step, int n)
{
    gather<<<n / 256, 256>>>(y, sums, step);
}

void launch_plain(float *y, const float *x, int n)
{
    plain<<<n / 256, 256>>>(y, x);
}
#endif
