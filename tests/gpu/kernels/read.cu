// Reads all of x and writes next to nothing. With KEEP, the loads ask L2 to hold on to their lines.
extern "C" __global__ void read_all(int *large, const float *x, int n)
{
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
    int count = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        float value;
        if (KEEP)
            asm volatile("ld.global.L2::cache_hint.f32 %0, [%1], %2;"
                         : "=f"(value)
                         : "l"(x + i), "l"(policy));
        else
            asm volatile("ld.global.f32 %0, [%1];" : "=f"(value) : "l"(x + i));
        count += value > 4.0f;
    }
    if (count)
        atomicAdd(large, count);
}
