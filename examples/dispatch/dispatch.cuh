// What a library ships: one instantiation for each tuned config, and a launch by the header's plan.
#pragma once

#include "matmul.cuh"
#include "matmul_tuned.h"

struct Operands {
    half *out;
    float *shares; // of at least plan.scratch_bytes.shares
    const half *a, *b;
    int m, n, k;
};

inline dim3 to_dim3(const unsigned (&sizes)[3])
{
    return dim3(sizes[0], sizes[1], sizes[2]);
}

template <int Index> cudaError_t launch_config(const matmul_entry_plan &plan, const Operands &x)
{
    constexpr matmul_entry_config c = matmul_configs[Index];
    const auto kernel =
        matmul<c.TILE_M, c.TILE_N, c.TILE_K, c.WARPS_M, c.WARPS_N, c.STAGES, c.SPLIT_K>;
    const matmul_entry_launch &first = plan.launch[0], &second = plan.launch[1];
    const cudaError_t error = cudaFuncSetAttribute(
        kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)first.shared_bytes);
    if (error != cudaSuccess)
        return error;
    kernel<<<to_dim3(first.grid), to_dim3(first.block), first.shared_bytes>>>(x.out, x.shares, x.a,
                                                                              x.b, x.m, x.n, x.k);
    const auto finish = add_shares<c.SPLIT_K>;
    if (second.enabled)
        finish<<<to_dim3(second.grid), to_dim3(second.block)>>>(x.out, x.shares, x.m, x.n);
    return cudaGetLastError();
}

inline cudaError_t launch(const matmul_entry_plan &plan, const Operands &operands)
{
    switch (plan.config_index) {
#define CASE(index)                                                                                \
    case index:                                                                                    \
        return launch_config<index>(plan, operands);
        MATMUL_FOR_EACH_CONFIG(CASE)
#undef CASE
    }
    return cudaErrorInvalidValue;
}
