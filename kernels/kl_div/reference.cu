#include <cuda_bf16.h>

// One warp a row, in double precision.
extern "C" __global__ void reference(float *loss, const nv_bfloat16 *log_q, const nv_bfloat16 *p,
                                     int vocabulary)
{
    const size_t start = (size_t)blockIdx.x * vocabulary;
    double sum = 0.0;
    for (size_t i = start + threadIdx.x; i < start + vocabulary; i += 32) {
        const double target = __bfloat162float(p[i]);
        if (target > 0.0)
            sum += target * (log(target) - __bfloat162float(log_q[i]));
    }
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x == 0)
        loss[blockIdx.x] = (float)sum;
}
