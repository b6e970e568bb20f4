#include <cuda_bf16.h>
#include <cuda_fp8.h>

// One warp an output, without tensor cores.
extern "C" __global__ void reference(nv_bfloat16 *out, const __nv_fp8_e4m3 *a,
                                     const __nv_fp8_e4m3 *b, const float *row_scales,
                                     const float *column_scales, int n, int k)
{
    const size_t row = blockIdx.y, column = blockIdx.x * blockDim.y + threadIdx.y;
    float sum = 0.0f;
    for (int i = threadIdx.x; i < k; i += 32)
        sum += static_cast<float>(a[row * k + i]) * static_cast<float>(b[column * k + i]);
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x == 0)
        out[row * n + column] = __float2bfloat16(sum * row_scales[row] * column_scales[column]);
}
