// out = A B' without tensor cores. A warp computes one result, and a block is 32 x 16 threads.
#pragma once

#include <cuda_fp16.h>

__global__ void reference(half *out, const half *a, const half *b, int n, int k)
{
    const size_t row = blockIdx.y, column = blockIdx.x * blockDim.y + threadIdx.y;
    const half2 *of_a = reinterpret_cast<const half2 *>(a + row * k);
    const half2 *of_b = reinterpret_cast<const half2 *>(b + column * k);
    float sum = 0.0f;
    for (int i = threadIdx.x; i < k / 2; i += 32) {
        const float2 x = __half22float2(of_a[i]), y = __half22float2(of_b[i]);
        sum += x.x * y.x + x.y * y.y;
    }
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x == 0)
        out[row * n + column] = __float2half(sum);
}
