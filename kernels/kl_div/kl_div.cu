// The Kullback-Leibler divergence of each row: the sum of p * (log p - log q).
//
// With an odd vocabulary most rows start off a vector boundary, so VEC > 1 needs PEEL.
#include <cuda_bf16.h>

#include "fast_math.cuh"
#include "row_sum.cuh"

struct Divergence {
    template <int Size>
    __device__ float operator()(Vector<nv_bfloat16, Size> log_q, Vector<nv_bfloat16, Size> p,
                                int) const
    {
        float sum = 0.0f;
#pragma unroll
        for (int i = 0; i < Size; i++) {
            const float target = __bfloat162float(p.at[i]);
            sum += target * (fast_log(target) - __bfloat162float(log_q.at[i]));
        }
        return sum;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    kl_div(float *__restrict__ loss, const nv_bfloat16 *__restrict__ log_q,
           const nv_bfloat16 *__restrict__ p, int vocabulary)
{
    const size_t start = (size_t)blockIdx.x * vocabulary;
    const float sum = row_sum(log_q + start, p + start, vocabulary, Divergence{});
    if (threadIdx.x == 0)
        loss[blockIdx.x] = sum;
}
