// Passes each element through the far end of dynamic shared memory.
extern "C" __global__ void through_shared(unsigned char *out, const unsigned char *x)
{
    extern __shared__ unsigned char memory[];
    memory[BYTES - 1 - threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = memory[BYTES - blockDim.x + threadIdx.x];
}
