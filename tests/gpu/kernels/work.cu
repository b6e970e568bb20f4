// Runs for several of the GPU's time slices, so that another program's load lengthens it.
extern "C" __global__ void work(float *out, int steps)
{
    float value = 0.0f;
    for (int i = 0; i < steps; i++)
        value = 0.5f * value + 1.0f;
    out[threadIdx.x] = value;
}
