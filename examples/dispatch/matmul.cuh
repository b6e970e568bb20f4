// out = A B' in f16, summed in f32 on tensor cores, for compute capability 8.0 and up. A is M x K
// and B is N x K, both with K contiguous. M may be anything; tiles must divide N and K.
#pragma once

#include <cuda_fp16.h>

// Starts to copy Rows x TileK elements to shared memory. Rows from `row_count` on become zeros.
template <int Rows, int TileK, int Pitch, int Threads>
__device__ __forceinline__ void copy_slice(unsigned target, const half *source, int k,
                                           int row_count)
{
    constexpr int across = TileK / 8, down = Threads / across; // a thread takes 8 elements at once
    static_assert(Threads % across == 0 && Rows % down == 0, "the threads must cover whole rows");
    const int column = threadIdx.x % across * 8;
#pragma unroll
    for (int pass = 0; pass < Rows / down; pass++) {
        const int row = pass * down + threadIdx.x / across;
        const bool exists = row < row_count;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :
                     : "r"(target + row * Pitch + column * 2),
                       "l"(source + (exists ? row : 0) * k + column), "r"(exists ? 16 : 0)
                     : "memory");
    }
}

// Four matrices of 8 x 8 elements; each lane gives the address of one row.
__device__ __forceinline__ void load_matrices(unsigned (&parts)[4], unsigned row_address)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                 : "r"(row_address)
                 : "memory");
}

// A warp adds to a 16 x 8 piece of the result. A lane has two adjacent columns from 2 * (lane % 4),
// in row lane / 4 and then in the row 8 below.
__device__ __forceinline__ void add_product(float (&sums)[4], const unsigned (&a)[4],
                                            unsigned b_low, unsigned b_high)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
        " {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}

// A block computes one tile. With SplitK > 1 it takes one share of K, and add_shares must follow.
template <int TileM, int TileN, int TileK, int WarpsM, int WarpsN, int Stages, int SplitK>
__global__ void __launch_bounds__(32 * WarpsM * WarpsN)
    matmul(half *__restrict__ out, float *__restrict__ shares, const half *__restrict__ a,
           const half *__restrict__ b, int m, int n, int k)
{
    constexpr int threads = 32 * WarpsM * WarpsN;
    constexpr int pitch = 2 * (TileK + 8); // in bytes; the padding spreads a column over all banks
    constexpr int a_bytes = TileM * pitch, stage_bytes = a_bytes + TileN * pitch;
    constexpr int bands = TileM / WarpsM / 16, pieces = TileN / WarpsN / 8;
    static_assert(bands >= 1 && pieces >= 2, "a warp needs at least 16 x 16 results");
    extern __shared__ __align__(16) unsigned char stages[];

    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int warp_row = warp / WarpsN * bands * 16, warp_column = warp % WarpsN * pieces * 8;
    const int tile_row = blockIdx.y * TileM, tile_column = blockIdx.x * TileN;
    const int steps = k / SplitK / TileK;
    a += (size_t)tile_row * k + blockIdx.z * steps * TileK;
    b += (size_t)tile_column * k + blockIdx.z * steps * TileK;

    const auto stage_of = [](unsigned step) {
        return (unsigned)__cvta_generic_to_shared(stages) + step % Stages * stage_bytes;
    };
    const auto request = [&](int step) {
        if (step < steps) {
            const unsigned stage = stage_of(step);
            copy_slice<TileM, TileK, pitch, threads>(stage, a + step * TileK, k, m - tile_row);
            copy_slice<TileN, TileK, pitch, threads>(stage + a_bytes, b + step * TileK, k, TileN);
        }
        // Even an empty group, since the wait counts groups.
        asm volatile("cp.async.commit_group;" ::: "memory");
    };

    float sums[bands][pieces][4] = {};
#pragma unroll
    for (int step = 0; step < Stages - 1; step++)
        request(step);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        asm volatile("cp.async.wait_group %0;" ::"n"(Stages - 2) : "memory");
        __syncthreads(); // this step's stage is full, and the last step's is free
        request(step + Stages - 1);
        const unsigned own_a = stage_of(step) + (warp_row + lane % 16) * pitch + lane / 16 * 16;
        const unsigned own_b = stage_of(step) + a_bytes +
                               (warp_column + lane / 16 * 8 + lane % 8) * pitch + lane / 8 % 2 * 16;
#pragma unroll
        for (int along = 0; along < 2 * TileK; along += 32) {
            unsigned of_a[bands][4], of_b[4];
#pragma unroll
            for (int band = 0; band < bands; band++)
                load_matrices(of_a[band], own_a + band * 16 * pitch + along);
#pragma unroll
            for (int piece = 0; piece < pieces; piece += 2) {
                load_matrices(of_b, own_b + piece * 8 * pitch + along);
#pragma unroll
                for (int band = 0; band < bands; band++) {
                    add_product(sums[band][piece], of_a[band], of_b[0], of_b[1]);
                    add_product(sums[band][piece + 1], of_a[band], of_b[2], of_b[3]);
                }
            }
        }
    }

#pragma unroll
    for (int eighth = 0; eighth < 2 * bands; eighth++) {
        const int row = tile_row + warp_row + eighth * 8 + lane / 4;
        const size_t start =
            ((size_t)blockIdx.z * m + row) * n + tile_column + warp_column + lane % 4 * 2;
#pragma unroll
        for (int piece = 0; piece < pieces; piece++) {
            const float *four = sums[eighth / 2][piece];
            const float2 pair = make_float2(four[eighth % 2 * 2], four[eighth % 2 * 2 + 1]);
            if (row < m && SplitK > 1)
                *reinterpret_cast<float2 *>(shares + start + piece * 8) = pair;
            else if (row < m)
                *reinterpret_cast<half2 *>(out + start + piece * 8) = __float22half2_rn(pair);
        }
    }
}

// A thread adds up two adjacent results.
template <int SplitK>
__global__ void add_shares(half *__restrict__ out, const float *__restrict__ shares, int m, int n)
{
    const size_t count = (size_t)m * n, at = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * 2;
    if (at >= count)
        return;
    float2 sum = make_float2(0, 0);
#pragma unroll
    for (int split = 0; split < SplitK; split++) {
        const float2 share = *reinterpret_cast<const float2 *>(shares + split * count + at);
        sum.x += share.x;
        sum.y += share.y;
    }
    *reinterpret_cast<half2 *>(out + at) = __float22half2_rn(sum);
}
