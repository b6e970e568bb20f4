// A square transpose through shared memory, in the style of KTT. TILE must divide the size.
extern "C" __global__ void transpose(float *output, const float *input, int size)
{
    __shared__ float tile[TILE][TILE + PADDING];
    const int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (int row = threadIdx.y; row < TILE; row += ROWS)
        tile[row][threadIdx.x] = input[(size_t)(top + row) * size + left + threadIdx.x];
    __syncthreads();
    for (int row = threadIdx.y; row < TILE; row += ROWS)
        output[(size_t)(left + row) * size + top + threadIdx.x] = tile[threadIdx.x][row];
}
