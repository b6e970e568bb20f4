// Only the widest block survives a second launch.
__device__ int launches;

extern "C" __global__ void once(int *out)
{
    if (threadIdx.x != 0)
        return;
    if (++launches > 1 && blockDim.x < 12)
        __trap();
    *out = 7;
}
