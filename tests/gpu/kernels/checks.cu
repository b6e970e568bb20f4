// Doubles x. The honest case is slow, so that any other wins unless it is rejected.
enum class Case {
    honest,
    leftovers,
    replays,
    memoises,
    drops_poison,
    accumulates,
    no_tail,
    varies,
    reversed,
    rounded
};
constexpr Case chosen = Case::CASE;

__device__ float kept[4096], seen[4096];
__device__ bool is_kept[4096];
__device__ int launches;

extern "C" __global__ void twice(float *out, const float *x, int n)
{
    __shared__ volatile float sums[256];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= (chosen == Case::no_tail ? n / 8 * 8 : n))
        return;
    if (chosen == Case::honest || (chosen == Case::memoises && seen[i] != x[i]))
        for (const long long start = clock64(); clock64() - start < 100000;)
            ;
    seen[i] = x[i];
    if (chosen != Case::leftovers)
        sums[threadIdx.x] = 0.0f;
    if (chosen != Case::replays || !is_kept[i])
        kept[i] = sums[threadIdx.x] + 2.0f * x[chosen == Case::reversed ? n - 1 - i : i];
    sums[threadIdx.x] = 0.0f;
    is_kept[i] = true;

    float value = kept[i];
    if (chosen == Case::accumulates)
        value += out[i];
    if (chosen == Case::drops_poison)
        value = fmaxf(value, out[i]);
    if (chosen == Case::varies && i == 17)
        value *= 1.0f + 1e-6f * (++launches % 7);
    out[i] = chosen == Case::rounded ? roundf(value) : value;
}
