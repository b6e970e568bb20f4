// Copies a vector, and first does what CASE says. Each block takes an SM to itself.
enum class Case {
    good,
    misaligned,
    trap,
    barrier,
    cluster
};
constexpr Case chosen = Case::CASE;

__device__ unsigned long long nanoseconds()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// On a few SMs the other blocks never come, so it gives up by itself.
__device__ void wait_for_all_blocks(unsigned *arrived)
{
    const unsigned long long start = nanoseconds();
    atomicAdd(arrived, 1);
    while (atomicAdd(arrived, 0) < gridDim.x)
        if (nanoseconds() - start > 3'000'000'000)
            __trap();
}

extern "C" __global__ void narrow(float *out, const float *x, unsigned *arrived)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i];
    if (chosen == Case::misaligned && threadIdx.x == 1) {
        const float4 wide = *reinterpret_cast<const float4 *>(x + i);
        value = wide.x + wide.y + wide.z + wide.w;
    }
    if (chosen == Case::trap)
        __trap();
    if (chosen == Case::barrier && threadIdx.x == 0)
        wait_for_all_blocks(arrived);
    __syncthreads();
    out[i] = value;
}
