// A quantised linear layer: out = (A B') * row scale * column scale, from fp8 to bf16.
//
// The column scales are a slice of a larger tensor, aligned to 8 bytes. WIDE_SCALES loads them as
// widely as the epilogue stores, which from VEC = 4 up is a misaligned address.
#include <cuda_bf16.h>

#include "gemm.cuh"

// Only the tensor cores look inside A and B, so here their e4m3 values are plain bytes.
extern "C" __global__ void __launch_bounds__(gemm::threads)
    scaled_mm(nv_bfloat16 *__restrict__ out, const char *__restrict__ a, const char *__restrict__ b,
              const float *__restrict__ row_scales, const float *__restrict__ column_scales, int m,
              int n, int k)
{
    const gemm::Corner corner = gemm::tile_corner(m, n);
    gemm::Sums sums = {};
    gemm::multiply<Operands::e4m3>(sums, a + (size_t)corner.row * k, b + (size_t)corner.column * k,
                                   k, k / gemm::row_bytes);

    const int column = corner.column + gemm::epilogue_column();
    const Vector<float, VEC> scales = WIDE_SCALES ? load_vector<VEC>(column_scales + column)
                                                  : load_elements<VEC>(column_scales + column);
    gemm::epilogue(sums, [&](int row_of_tile, Vector<float, VEC> values) {
        const size_t row = corner.row + row_of_tile;
        const float row_scale = __ldg(row_scales + row);
        Vector<nv_bfloat16, VEC> result;
#pragma unroll
        for (int i = 0; i < VEC; i++)
            result.at[i] = __float2bfloat16(values.at[i] * row_scale * scales.at[i]);
        store_vector(out + row * n + column, result);
    });
}
