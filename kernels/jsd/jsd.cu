// The generalised Jensen-Shannon divergence of each row, and its gradient by log q:
//   beta * KL(p, m) + (1 - beta) * KL(q, m), where m = beta * p + (1 - beta) * q.
//
// With an odd vocabulary most rows start off a vector boundary, so VEC > 1 needs PEEL.
#include <cuda_bf16.h>

#include "fast_math.cuh"
#include "row_sum.cuh"

struct Divergence {
    nv_bfloat16 *gradient; // of this row
    float beta;

    template <int Size>
    __device__ float operator()(Vector<nv_bfloat16, Size> log_q, Vector<nv_bfloat16, Size> log_p,
                                int column) const
    {
        Vector<nv_bfloat16, Size> slopes;
        float sum = 0.0f;
#pragma unroll
        for (int i = 0; i < Size; i++) {
            const float student = __bfloat162float(log_q.at[i]);
            const float teacher = __bfloat162float(log_p.at[i]);
            const float q_share = (1.0f - beta) * fast_exp(student);
            const float p_share = beta * fast_exp(teacher);
            const float log_m = fast_log(p_share + q_share);
            const float slope = q_share * (student - log_m);
            slopes.at[i] = __float2bfloat16(slope);
            sum += slope + p_share * (teacher - log_m);
        }
        store_vector(gradient + column, slopes);
        return sum;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    jsd(float *__restrict__ loss, nv_bfloat16 *__restrict__ gradient,
        const nv_bfloat16 *__restrict__ log_q, const nv_bfloat16 *__restrict__ log_p,
        int vocabulary, float beta)
{
    const size_t start = (size_t)blockIdx.x * vocabulary;
    const Divergence divergence = {gradient + start, beta};
    const float sum = row_sum(log_q + start, log_p + start, vocabulary, divergence);
    if (threadIdx.x == 0)
        loss[blockIdx.x] = sum;
}
