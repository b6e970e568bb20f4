// Hopper's tensor copy engine, and the barriers on which its loads complete.
// A tile in shared memory must be aligned to 128 bytes, or the copy is a misaligned address.
#pragma once

#include <cuda.h>

#include "shared_memory.cuh"

using Barrier = unsigned long long;

// For one arrival a phase. __syncthreads must follow before another thread uses it.
__device__ __forceinline__ void barrier_init(Barrier *barrier)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(barrier))
                 : "memory");
    fence_for_async_readers();
}

// Arrives; the phase ends once loads have brought that many bytes.
__device__ __forceinline__ void barrier_expect(Barrier *barrier, unsigned bytes)
{
    const unsigned address = shared_address(barrier);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
}

__device__ __forceinline__ bool barrier_try_wait(Barrier *barrier, unsigned phase)
{
    unsigned ended;
    asm volatile("{\n"
                 ".reg .pred ended;\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;\n"
                 "selp.u32 %0, 1, 0, ended;\n"
                 "}"
                 : "=r"(ended)
                 : "r"(shared_address(barrier)), "r"(phase % 2)
                 : "memory");
    return ended;
}

// Phases count from 0. Traps after a few seconds, so that a lost copy cannot hold the GPU.
__device__ __forceinline__ void barrier_wait(Barrier *barrier, unsigned phase)
{
    constexpr long long patience_cycles = 4'000'000'000;
    const long long start = clock64();
    while (!barrier_try_wait(barrier, phase))
        if (clock64() - start > patience_cycles)
            __trap();
}

__device__ __forceinline__ void tma_load(void *tile, const CUtensorMap &map, int x,
                                         Barrier *barrier)
{
    asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2}], [%3];" ::"r"(shared_address(tile)),
                 "l"(&map), "r"(x), "r"(shared_address(barrier))
                 : "memory");
}

__device__ __forceinline__ void tma_load(void *tile, const CUtensorMap &map, int x, int y,
                                         Barrier *barrier)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(tile)),
                 "l"(&map), "r"(x), "r"(y), "r"(shared_address(barrier))
                 : "memory");
}

// Returns once the tile has been read, after which the block may end.
__device__ __forceinline__ void tma_store(const CUtensorMap &map, int x, int y, const void *tile)
{
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n"
                 "cp.async.bulk.commit_group;\n"
                 "cp.async.bulk.wait_group.read 0;" ::"l"(&map),
                 "r"(x), "r"(y), "r"(shared_address(tile))
                 : "memory");
}
