// Copies from a pointer that is 4 bytes past an aligned one.
struct alignas(WIDTH * sizeof(float)) Floats {
    float at[WIDTH];
};

extern "C" __global__ void slice(Floats *out, const Floats *x)
{
    out[threadIdx.x] = x[threadIdx.x];
}
