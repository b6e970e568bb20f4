// Copies 16 bytes a thread, from every `stride`-th place.
extern "C" __global__ void copy(float4 *out, const float4 *x, size_t count, size_t stride)
{
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = x[i * stride];
}
