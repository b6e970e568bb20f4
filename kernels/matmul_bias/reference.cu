#include <cuda_fp16.h>

// One warp an output, without tensor cores.
extern "C" __global__ void reference(half *out, const half *a, const half *b, const half *bias,
                                     int n, int k)
{
    const size_t row = blockIdx.y, column = blockIdx.x * blockDim.y + threadIdx.y;
    float sum = 0.0f;
    for (int i = threadIdx.x; i < k; i += 32)
        sum += __half2float(a[row * k + i]) * __half2float(b[column * k + i]);
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x == 0)
        out[row * n + column] = __float2half(sum + __half2float(bias[column]));
}
