// Copies 16 bytes a thread. The job moves BYTES in all, or else PERCENT of the GPU's memory.
extern "C" __global__ void copy(float4 *out, const float4 *x, unsigned long long count)
{
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        out[i] = x[i];
}
