// Dynamic shared memory, and the asynchronous copies that fill it. Addresses are those of the
// shared window, as PTX takes them.
#pragma once

// Aligned for every swizzle pattern.
extern __shared__ __align__(1024) unsigned char shared_memory[];

__device__ __forceinline__ unsigned shared_address(const void *pointer)
{
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ void copy_16_bytes_async(unsigned target, const void *source)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
}

__device__ __forceinline__ void commit_copies()
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all but this thread's newest `Pending` groups.
template <int Pending> __device__ __forceinline__ void wait_for_copies()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Lets the copy engine and wgmma see what this thread wrote. A barrier must follow.
__device__ __forceinline__ void fence_for_async_readers()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
