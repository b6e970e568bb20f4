// Its result is right only if every part of the job file arrived.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <math.h>
#include <stdint.h>

#ifndef __CUDA_ARCH_FEAT_SM90_ALL
#error "not compiled for sm_90a"
#endif

namespace outer::inner
{

// Padding follows each of the narrow fields.
struct Affine {
    int8_t shift;
    const int16_t *steps;
    float scale;
    uint64_t tag;
};

__constant__ float table[16];

template <typename Input, int Period>
__global__ void combine(float *out, const Input *x, Affine affine)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const bool clustered = cooperative_groups::this_cluster().num_blocks() == CLUSTER;
    const float sum =
        affine.scale * float(x[i]) + affine.shift + affine.steps[i] + table[i % Period];
    out[i] = clustered && affine.tag == (1ull << 53) + 1 ? sum : NAN;
}

} // namespace outer::inner
