// A small, deep product whose shares are rounded to f16 before they are added. K has 512 tiles, so
// 7 splits drop exactly one.
#include <cuda_fp16.h>

constexpr int side = 64, tile = 64;

extern "C" __global__ void multiply(half *shares, const half *a, const half *b, int k)
{
    const int row = blockIdx.x, column = threadIdx.x, depth = k / tile / SPLITS * tile;
    float sum = 0.0f;
    for (int i = blockIdx.y * depth; i < (blockIdx.y + 1) * depth; i++)
        sum += __half2float(a[row * k + i]) * __half2float(b[i * side + column]);
    shares[(blockIdx.y * side + row) * side + column] = __float2half(sum);
}

extern "C" __global__ void add(half *out, const half *shares)
{
    const int i = blockIdx.x * side + threadIdx.x;
    float sum = 0.0f;
    for (int split = 0; split < SPLITS; split++)
        sum += __half2float(shares[split * side * side + i]);
    out[i] = __float2half(sum);
}
