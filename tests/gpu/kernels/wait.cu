// Takes a set time. It changes one element of its data, all of which must then be restored.
extern "C" __global__ void wait_cycles(float *data, int cycles, int /* tells runs apart */)
{
    const long long start = clock64();
    if (threadIdx.x == 0)
        atomicAdd(data, 1.0f);
    while (clock64() - start < cycles)
        ;
}
