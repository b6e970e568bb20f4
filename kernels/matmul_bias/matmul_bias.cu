// A linear layer in f16: out = A B' + bias, summed in f32. With SPLIT_K > 1 each block takes a
// share of K, and a second launch adds up the shares.
//
// The bias is a slice of a larger tensor, aligned to 8 bytes. WIDE_BIAS loads it as widely as the
// epilogue stores, which at VEC = 8 is a misaligned address.
#include <cuda_fp16.h>

#include "gemm.cuh"

__device__ __forceinline__ Vector<half, VEC> load_bias(const half *bias)
{
    return WIDE_BIAS ? load_vector<VEC>(bias) : load_elements<VEC>(bias);
}

__device__ __forceinline__ Vector<half, VEC> add_bias(Vector<float, VEC> sums,
                                                      Vector<half, VEC> bias)
{
    Vector<half, VEC> result;
#pragma unroll
    for (int i = 0; i < VEC; i++)
        result.at[i] = __float2half(sums.at[i] + __half2float(bias.at[i]));
    return result;
}

extern "C" __global__ void __launch_bounds__(gemm::threads)
    matmul_bias(half *__restrict__ out, float *__restrict__ shares, const half *__restrict__ a,
                const half *__restrict__ b, const half *__restrict__ bias, int m, int n, int k)
{
    const gemm::Corner corner = gemm::tile_corner(m, n);
    const int depth = k / SPLIT_K, first = blockIdx.y * depth;
    gemm::Sums sums = {};
    gemm::multiply<Operands::f16>(sums, a + (size_t)corner.row * k + first,
                                  b + (size_t)corner.column * k + first, k * sizeof(half),
                                  depth * sizeof(half) / gemm::row_bytes);

    const int column = corner.column + gemm::epilogue_column();
    const size_t start = (size_t)corner.row * n + column;
    if constexpr (SPLIT_K > 1) {
        float *share = shares + (size_t)blockIdx.y * m * n;
        gemm::epilogue(sums, [&](int row, Vector<float, VEC> values) {
            store_vector(share + start + (size_t)row * n, values);
        });
    } else {
        const Vector<half, VEC> own_bias = load_bias(bias + column);
        gemm::epilogue(sums, [&](int row, Vector<float, VEC> values) {
            store_vector(out + start + (size_t)row * n, add_bias(values, own_bias));
        });
    }
}

extern "C" __global__ void add_shares(half *__restrict__ out, const float *__restrict__ shares,
                                      const half *__restrict__ bias, int m, int n)
{
    const size_t count = (size_t)m * n;
    const size_t start = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * VEC;
    if (start >= count)
        return;
    Vector<float, VEC> sums = {};
#pragma unroll
    for (int split = 0; split < SPLIT_K; split++) {
        const Vector<float, VEC> share = load_vector<VEC>(shares + split * count + start);
#pragma unroll
        for (int i = 0; i < VEC; i++)
            sums.at[i] += share.at[i];
    }
    store_vector(out + start, add_bias(sums, load_bias(bias + start % n)));
}
