// One block's tile of A B', where A is M x K, B is N x K and both have K contiguous. Tiles must
// divide the problem. Tuning parameters:
//   TILE_M, TILE_N    the tile
//   WARPS_M, WARPS_N  how the block's warps share it
//   STAGES            slices of A and B in shared memory, each 128 bytes along K
//   WGMMA             multiply with wgmma, which needs WARPS_N = 1 and WARPS_M a multiple of 4,
//                     or else with ldmatrix and mma.sync
//   VEC               adjacent results that a thread handles in the epilogue
// Dynamic shared memory must hold the stages, and also TILE_M x (TILE_N + 8) floats.
#pragma once

#include "shared_memory.cuh"
#include "tensor_cores.cuh"
#include "vector.cuh"

namespace gemm
{

constexpr int threads = 32 * WARPS_M * WARPS_N;
constexpr int row_bytes = 128, chunk_bytes = 16, chunks = row_bytes / chunk_bytes;
constexpr int a_bytes = TILE_M * row_bytes, stage_bytes = a_bytes + TILE_N * row_bytes;

// A warp owns every WARPS_M-th band of 16 rows, which is how wgmma deals them out, and a run of
// adjacent columns.
constexpr int bands = TILE_M / WARPS_M / 16, pieces = TILE_N / WARPS_N / 8;
using Sums = float[bands][pieces][4];

__device__ __forceinline__ int band_row(int band)
{
    return (band * WARPS_M + threadIdx.x / 32 % WARPS_M) * 16;
}

__device__ __forceinline__ int piece_column(int piece)
{
    return (threadIdx.x / 32 / WARPS_M * pieces + piece) * 8;
}

struct Corner {
    int row, column;
};

// Blocks go down a few rows of tiles before they go across, so that those running together
// share their operands in L2.
__device__ __forceinline__ Corner tile_corner(int m, int n)
{
    constexpr int group_rows = 2048 / TILE_M;
    const int group_tiles = group_rows * (n / TILE_N);
    const int first_row = blockIdx.x / group_tiles * group_rows, index = blockIdx.x % group_tiles;
    const int rows = min(group_rows, m / TILE_M - first_row);
    return {(first_row + index % rows) * TILE_M, index / rows * TILE_N};
}

// Permuting each row's chunks spreads a column of them over all banks. It is also the hardware's
// 128-byte swizzle, so wgmma reads the same layout.
__device__ __forceinline__ unsigned swizzled(unsigned row, unsigned chunk)
{
    return row * row_bytes + (chunk ^ row % 8) * chunk_bytes;
}

template <int Rows>
__device__ __forceinline__ void copy_slice(unsigned target, const char *source, size_t pitch)
{
    constexpr int rows_at_once = threads / chunks;
    static_assert(rows_at_once % 8 == 0 && Rows % rows_at_once == 0, "too many or too few warps");
    const unsigned row = threadIdx.x / chunks, chunk = threadIdx.x % chunks;
    target += swizzled(row, chunk);
    source += row * pitch + chunk * chunk_bytes;
#pragma unroll
    for (int down = 0; down < Rows; down += rows_at_once)
        copy_16_bytes_async(target + down * row_bytes, source + down * pitch);
}

template <Operands Type>
__device__ __forceinline__ void multiply_by_warps(Sums &sums, unsigned stage)
{
    const unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int chunk = 0; chunk < chunks; chunk += 2) {
        const unsigned a = stage + swizzled(lane % 16, chunk + lane / 16);
        const unsigned b =
            stage + a_bytes + swizzled(lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2);
        unsigned of_a[bands][4];
#pragma unroll
        for (int band = 0; band < bands; band++)
            load_matrices(of_a[band], a + band_row(band) * row_bytes);
#pragma unroll
        for (int piece = 0; piece < pieces; piece += 2) {
            unsigned of_b[4];
            load_matrices(of_b, b + piece_column(piece) * row_bytes);
#pragma unroll
            for (int band = 0; band < bands; band++) {
                warp_mma<Type>(sums[band][piece], of_a[band], of_b[0], of_b[1]);
                warp_mma<Type>(sums[band][piece + 1], of_a[band], of_b[2], of_b[3]);
            }
        }
    }
}

// Only starts the work: the stage is in use until a group_mma_wait covers it.
template <Operands Type>
__device__ __forceinline__ void multiply_by_groups(Sums &sums, unsigned stage)
{
    group_mma_begin();
#pragma unroll
    for (int along = 0; along < row_bytes; along += 2 * chunk_bytes) {
#pragma unroll
        for (int band = 0; band < bands; band++) {
            const int group_row = band_row(band) / 64 * 64;
            group_mma<Type>(sums[band], stage + group_row * row_bytes + along,
                            stage + a_bytes + along);
        }
    }
    group_mma_commit();
}

// Adds the product of `steps` slices. `a` and `b` point at the first; `pitch` is in bytes.
template <Operands Type>
__device__ __forceinline__ void multiply(Sums &sums, const void *a, const void *b, size_t pitch,
                                         int steps)
{
    // wgmma may still be reading the previous step's stage, so that one cannot be refilled yet.
    constexpr int ahead = STAGES - (WGMMA ? 2 : 1);
    static_assert(ahead > 0, "too few stages");
    const auto stage_of = [](unsigned step) {
        return shared_address(shared_memory) + step % STAGES * stage_bytes;
    };
    const auto request = [&](int step) {
        if (step < steps) {
            const int along = step * row_bytes;
            copy_slice<TILE_M>(stage_of(step), static_cast<const char *>(a) + along, pitch);
            copy_slice<TILE_N>(stage_of(step) + a_bytes, static_cast<const char *>(b) + along,
                               pitch);
        }
        commit_copies(); // even an empty group, since the waits count groups
    };

#pragma unroll
    for (int step = 0; step < ahead; step++)
        request(step);
    pin(sums);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        wait_for_copies<ahead - 1>();
        if constexpr (WGMMA) {
            fence_for_async_readers();
            __syncthreads();
            multiply_by_groups<Type>(sums, stage_of(step));
            request(step + ahead);
            group_mma_wait<1>();
        } else {
            __syncthreads();
            request(step + ahead);
            multiply_by_warps<Type>(sums, stage_of(step));
        }
    }
    if constexpr (WGMMA)
        group_mma_wait<0>();
    pin(sums);
}

// In the epilogue a thread keeps to the VEC columns that start here.
__device__ __forceinline__ int epilogue_column()
{
    return threadIdx.x % (TILE_N / VEC) * VEC;
}

// Calls `finish(row of the tile, Vector<float, VEC>)` for each of this thread's rows. The sums
// pass through shared memory, so that a warp ends up with adjacent ones.
template <typename Finish> __device__ __forceinline__ void epilogue(const Sums &sums, Finish finish)
{
    constexpr int pitch = TILE_N + 8; // keeps a warp's stores on different banks
    constexpr int threads_across = TILE_N / VEC;
    static_assert(threads % threads_across == 0, "too few threads for a row of the tile");
    float *tile = reinterpret_cast<float *>(shared_memory);
    float *own = tile + threadIdx.x % 32 / 4 * pitch + threadIdx.x % 4 * 2;

    __syncthreads();
#pragma unroll
    for (int band = 0; band < bands; band++) {
#pragma unroll
        for (int piece = 0; piece < pieces; piece++) {
            const float *four = sums[band][piece];
            float *target = own + band_row(band) * pitch + piece_column(piece);
            store_vector(target, Vector<float, 2>{four[0], four[1]});
            store_vector(target + 8 * pitch, Vector<float, 2>{four[2], four[3]});
        }
    }
    __syncthreads();
#pragma unroll 4
    for (int row = threadIdx.x / threads_across; row < TILE_M; row += threads / threads_across)
        finish(row, load_vector<VEC>(tile + row * pitch + epilogue_column()));
}

} // namespace gemm
