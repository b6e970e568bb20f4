// Doubles a vector, and first goes wrong as CASE says.
#include <assert.h>

enum class Case {
    good,
    misaligned,
    trap,
    failed_assert,
    wild_pointer,
    hang,
    refused
};
constexpr Case chosen = Case::CASE;
static_assert(chosen != Case::refused, "this case does not compile");

__device__ unsigned long long nanoseconds()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

extern "C" __global__ void faults(float *out, const float *x, int n)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float value = x[i];
    if (chosen == Case::misaligned && i == 1) {
        const float4 wide = *reinterpret_cast<const float4 *>(x + i);
        value = wide.x + wide.y + wide.z + wide.w;
    }
    if (chosen == Case::trap && i == 1)
        __trap();
    if (chosen == Case::failed_assert)
        assert(i != 1);
    if (chosen == Case::wild_pointer && i == 1)
        out[i - (1ll << 40)] = value;
    if (chosen == Case::hang && i == 1) {
        // It ends by itself, in case nobody ends it.
        const unsigned long long start = nanoseconds();
        while (nanoseconds() - start < 6'000'000'000)
            ;
    }
    out[i] = 2.0f * value;
}
