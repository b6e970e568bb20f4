// Doubles a ramp, counts its elements and scales a vector in place. Only the right case is slow.
enum class Case {
    good,
    half_the_sum,
    not_a_number,
    half_written,
    past_the_end,
    past_an_aligned_end,
    before_the_start,
    into_an_input,
    wrong_later,
    trap_later
};
constexpr Case chosen = Case::CASE;

__device__ int launches;

extern "C" __global__ void wrong(float *doubled, int *total, float *scaled, float *ramp, int n)
{
    const int threads = gridDim.x * blockDim.x, i = blockIdx.x * blockDim.x + threadIdx.x;
    scaled[i] *= 3.0f;
    if (i >= n)
        return;
    if (chosen != Case::half_the_sum || i < n / 2)
        atomicAdd(total, 1);
    if (chosen != Case::half_written || i < n / 2)
        doubled[i] = 2.0f * ramp[i];
    if (i != 17)
        return;

    const bool later = ++launches > 30;
    if (chosen == Case::good)
        for (const long long start = clock64(); clock64() - start < 100000;)
            ;
    if (chosen == Case::not_a_number)
        doubled[i] = nanf("");
    if (chosen == Case::past_the_end)
        doubled[n] = 1.0f;
    if (chosen == Case::past_an_aligned_end)
        scaled[threads] = 1.0f;
    if (chosen == Case::before_the_start)
        doubled[-1] = 1.0f;
    if (chosen == Case::into_an_input)
        ramp[i] = -1.0f;
    if (chosen == Case::wrong_later && later)
        doubled[i] = -1.0f;
    if (chosen == Case::trap_later && later)
        __trap();
}
