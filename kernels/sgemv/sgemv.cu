// y = A x in f32, for a row-major matrix with few, long rows. One warp a row would leave most of
// the GPU idle, so the rows are cut into slices, and a second kernel adds up the slices' shares.
#include <cuda_runtime.h>

constexpr int warp_size = 32, max_threads = 512;

template <int Width> struct alignas(Width * sizeof(float)) Floats {
    float at[Width];
};

// Each warp sums slice blockIdx.y of Height rows, which share its loads of x.
template <int Width, int Height>
__global__ void __launch_bounds__(max_threads)
    sum_slices(float *__restrict__ shares, const Floats<Width> *__restrict__ a,
               const Floats<Width> *__restrict__ x, int m, int row_length)
{
    const int lane = threadIdx.x % warp_size;
    const int top = (blockIdx.x * blockDim.x + threadIdx.x) / warp_size * Height;
    if (top >= m)
        return;
    const int slice_length = (row_length + gridDim.y - 1) / gridDim.y;
    const int begin = blockIdx.y * slice_length, end = min(begin + slice_length, row_length);

    float sums[Height] = {};
#pragma unroll 4
    for (int i = begin + lane; i < end; i += warp_size) {
        const Floats<Width> factors = x[i];
#pragma unroll
        for (int row = 0; row < Height; row++) {
            // Rows past the end repeat the last one, which keeps branches out of this loop.
            const Floats<Width> values = a[(size_t)min(top + row, m - 1) * row_length + i];
#pragma unroll
            for (int j = 0; j < Width; j++)
                sums[row] += values.at[j] * factors.at[j];
        }
    }

#pragma unroll
    for (int row = 0; row < Height; row++) {
        for (int distance = warp_size / 2; distance > 0; distance /= 2)
            sums[row] += __shfl_down_sync(0xffffffff, sums[row], distance);
        if (lane == 0 && top + row < m)
            shares[(size_t)blockIdx.y * m + top + row] = sums[row];
    }
}

__global__ void add_shares(float *__restrict__ y, const float *__restrict__ shares, int m,
                           int slices)
{
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m)
        return;
    float sum = 0.0f;
    for (int slice = 0; slice < slices; slice++)
        sum += shares[(size_t)slice * m + row];
    y[row] = sum;
}

// Width must divide n, and `shares` must hold slices * m numbers.
template <int Width, int Height>
cudaError_t sgemv(float *y, float *shares, const float *a, const float *x, int m, int n,
                  int threads, int slices, cudaStream_t stream)
{
    const int block_rows = threads / warp_size * Height;
    const dim3 grid((m + block_rows - 1) / block_rows, slices);
    sum_slices<Width, Height><<<grid, threads, 0, stream>>>(
        slices > 1 ? shares : y, reinterpret_cast<const Floats<Width> *>(a),
        reinterpret_cast<const Floats<Width> *>(x), m, n / Width);
    if (slices > 1)
        add_shares<<<(m + threads - 1) / threads, threads, 0, stream>>>(y, shares, m, slices);
    return cudaGetLastError();
}
