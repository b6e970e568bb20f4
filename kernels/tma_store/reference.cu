#include <cuda_fp16.h>

extern "C" __global__ void reference(half *out, const float *x, float scale, long long count)
{
    const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = __float2half(x[i] * scale);
}
