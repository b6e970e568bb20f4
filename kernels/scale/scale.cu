// As cheap to compile and run as a kernel can be: what is left is the tuner's own cost.
extern "C" __global__ void scale(float *out, const float *x, int n)
{
    for (int item = 0, i = blockIdx.x * BLOCK * ITEMS + threadIdx.x; item < ITEMS && i < n;
         item++, i += BLOCK)
        out[i] = 2.0f * x[i];
}
