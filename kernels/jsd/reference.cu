#include <cuda_bf16.h>

// One warp a row, in double precision.
extern "C" __global__ void reference(float *loss, nv_bfloat16 *gradient, const nv_bfloat16 *log_q,
                                     const nv_bfloat16 *log_p, int vocabulary, float beta)
{
    const size_t start = (size_t)blockIdx.x * vocabulary;
    double sum = 0.0;
    for (size_t i = start + threadIdx.x; i < start + vocabulary; i += 32) {
        const double q = exp((double)__bfloat162float(log_q[i]));
        const double p = exp((double)__bfloat162float(log_p[i]));
        const double m = beta * p + (1.0 - beta) * q;
        sum += beta * p * log(p / m) + (1.0 - beta) * q * log(q / m);
        gradient[i] = __double2bfloat16((1.0 - beta) * q * log(q / m));
    }
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x == 0)
        loss[blockIdx.x] = (float)sum;
}
