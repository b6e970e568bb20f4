// Scales a matrix and narrows it to f16. The copy engine brings each tile and takes it away.
//
// Shared memory holds the input tile, the output tile and the load's barrier, in the order that
// LAYOUT names and each padded to ALIGNMENT. An output tile that follows a barrier padded to only
// 16 bytes is misaligned for the store.
#include <cuda_fp16.h>

#include "tma.cuh"
#include "vector.cuh"

enum class Layout {
    barrier_between,
    barrier_last
};

constexpr int elements = TILE_M * TILE_N;
constexpr int input_bytes = elements * sizeof(float);
constexpr int output_bytes = elements * sizeof(half);
constexpr bool between = Layout::LAYOUT == Layout::barrier_between;
constexpr int barrier_offset = input_bytes + (between ? 0 : output_bytes);
constexpr int output_offset = input_bytes + (between ? ALIGNMENT : 0);

extern "C" __global__ void __launch_bounds__(THREADS)
    narrow(const __grid_constant__ CUtensorMap out, const __grid_constant__ CUtensorMap x,
           float scale)
{
    float *input = reinterpret_cast<float *>(shared_memory);
    half *output = reinterpret_cast<half *>(shared_memory + output_offset);
    Barrier *loaded = reinterpret_cast<Barrier *>(shared_memory + barrier_offset);
    const int column = blockIdx.x * TILE_N, row = blockIdx.y * TILE_M;

    if (threadIdx.x == 0) {
        barrier_init(loaded);
        barrier_expect(loaded, input_bytes);
        tma_load(input, x, column, row, loaded);
    }
    __syncthreads();
    barrier_wait(loaded, 0);

    for (int i = threadIdx.x * 4; i < elements; i += THREADS * 4) {
        const Vector<float, 4> wide = load_vector<4>(input + i);
        Vector<half, 4> narrowed;
#pragma unroll
        for (int j = 0; j < 4; j++)
            narrowed.at[j] = __float2half(wide.at[j] * scale);
        store_vector(output + i, narrowed);
    }

    fence_for_async_readers();
    __syncthreads();
    if (threadIdx.x == 0)
        tma_store(out, column, row, output);
}
