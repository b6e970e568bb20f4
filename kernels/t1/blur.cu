// A horizontal blur in the style of Kernel Tuner: lower-case parameters, weights in constant memory.
__constant__ float weights[filter_width];

extern "C" __global__ void blur(float *output, const float *input, const float *global_weights,
                                int width, int height)
{
    const int y = blockIdx.y * block_size_y + threadIdx.y;
    if (y >= height)
        return;
    const float *row = input + (size_t)y * (width + filter_width - 1);
#pragma unroll
    for (int tile = 0; tile < tile_size_x; tile++) {
        const int x = (blockIdx.x * tile_size_x + tile) * block_size_x + threadIdx.x;
        if (x >= width)
            return;
        float sum = 0;
#pragma unroll loop_unroll_factor_taps
        for (int tap = 0; tap < filter_width; tap++)
            sum += row[x + tap] * (use_constant ? weights[tap] : global_weights[tap]);
        output[(size_t)y * width + x] = sum;
    }
}
