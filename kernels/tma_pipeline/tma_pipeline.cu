// Weighted pooling: out[batch, column] is the sum over rows of weight[row] * x[row, column].
// A block walks down TILE_N columns, while the copy engine keeps STAGES tiles in flight.
//
// Each stage has a slice of the weights, and the slices lie end to end. Under 32 rows a slice is
// shorter than 128 bytes, so the second stage's is misaligned. One stage works with any tile.
#include "tma.cuh"

// The copy engine moves whole, aligned groups of 16 bytes.
constexpr int slice_rows = TILE_M < 4 ? 4 : TILE_M;

struct Stages {
    float tile[STAGES][TILE_M][TILE_N];
    float weights[STAGES][slice_rows];
    Barrier loaded[STAGES];
};

extern "C" __global__ void __launch_bounds__(TILE_N)
    pool(float *__restrict__ out, const __grid_constant__ CUtensorMap x,
         const __grid_constant__ CUtensorMap weights, int rows, int columns)
{
    Stages &stages = *reinterpret_cast<Stages *>(shared_memory);
    const int first_row = blockIdx.y * rows, first_column = blockIdx.x * TILE_N;
    const int steps = rows / TILE_M;

    const auto request = [&](int step) {
        const int stage = step % STAGES, row = first_row + step * TILE_M;
        Barrier *loaded = &stages.loaded[stage];
        barrier_expect(loaded, sizeof stages.tile[0] + sizeof stages.weights[0]);
        tma_load(stages.tile[stage], x, first_column, row, loaded);
        tma_load(stages.weights[stage], weights, row - row % slice_rows, loaded);
    };

    if (threadIdx.x == 0) {
        for (int step = 0; step < STAGES && step < steps; step++) {
            barrier_init(&stages.loaded[step]);
            request(step);
        }
    }
    __syncthreads();

    float sum = 0.0f;
    for (int step = 0; step < steps; step++) {
        const int stage = step % STAGES;
        const float *weight = stages.weights[stage] + (first_row + step * TILE_M) % slice_rows;
        barrier_wait(&stages.loaded[stage], step / STAGES);
#pragma unroll
        for (int row = 0; row < TILE_M; row++)
            sum += weight[row] * stages.tile[stage][row][threadIdx.x];
        __syncthreads();
        if (threadIdx.x == 0 && step + STAGES < steps)
            request(step + STAGES);
    }

    const int column = first_column + threadIdx.x;
    if (column < columns)
        out[blockIdx.y * columns + column] = sum;
}
