// exp and log in two instructions each. Subnormal numbers count as zero.
#pragma once

__device__ __forceinline__ float fast_exp(float x)
{
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
    return power;
}

// Finite at zero, so that 0 * fast_log(0) is 0, as entropies need.
__device__ __forceinline__ float fast_log(float x)
{
    float exponent;
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(exponent) : "f"(fmaxf(x, 1e-37f)));
    return exponent * 0.693147181f;
}
