// RMS normalisation, one block a row. The row stays in registers between the two passes.
//
// The input is a view of a wider tensor, so its rows are aligned to 8 bytes only: VEC = 8 makes
// misaligned loads. A block too small to hold a row traps, which is a launch failure.
#include <cuda_fp16.h>

#include "block_sum.cuh"

struct alignas(VEC * sizeof(half)) Halves {
    half at[VEC];
};

extern "C" __global__ void __launch_bounds__(THREADS)
    rms_norm(half *__restrict__ out, const half *__restrict__ x, int columns, int pitch)
{
    if (columns > THREADS * ITEMS)
        __trap();
    const Halves *source = reinterpret_cast<const Halves *>(x + (size_t)blockIdx.x * pitch);
    Halves *target = reinterpret_cast<Halves *>(out + (size_t)blockIdx.x * columns);

    Halves held[ITEMS / VEC] = {};
#pragma unroll
    for (int i = 0; i < ITEMS / VEC; i++) {
        const int index = i * THREADS + threadIdx.x;
        if (index * VEC < columns)
            held[i] = source[index];
    }

    float squares = 0.0f;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const float value = __half2float(held[i / VEC].at[i % VEC]);
        squares += value * value;
    }
    const float scale = rsqrtf(block_sum(squares) / columns + 1e-6f);

#pragma unroll
    for (int i = 0; i < ITEMS / VEC; i++) {
        Halves scaled;
#pragma unroll
        for (int j = 0; j < VEC; j++)
            scaled.at[j] = __float2half(__half2float(held[i].at[j]) * scale);
        const int index = i * THREADS + threadIdx.x;
        if (index * VEC < columns)
            target[index] = scaled;
    }
}
