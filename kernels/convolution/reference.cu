__constant__ float filter[17 * 17];

// One thread an output, in double precision.
extern "C" __global__ void reference(float *out, const float *image, int width, int height)
{
    const size_t x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x >= width || y >= height)
        return;
    double sum = 0.0;
    for (int down = 0; down < 17; down++)
        for (int across = 0; across < 17; across++)
            sum +=
                (double)filter[down * 17 + across] * image[(y + down) * (width + 16) + x + across];
    out[y * width + x] = (float)sum;
}
