// A 2-D convolution with a 17 x 17 filter. The image is 16 wider and 16 taller than the output.
//
// A block stages its patch of the image in shared memory. Each thread then computes TILE_X by
// TILE_Y adjacent outputs, reading each row that they need once, VEC floats at a time. That part
// is fully unrolled, so the filter is read at fixed addresses and a compile takes seconds.
// PAD widens the patch's rows to shift their banks; READ_ONLY reads the image with __ldg.
//
// It is C++11 and includes nothing, so any tuner that defines the parameters as macros can compile
// it.
constexpr int filter_size = 17, border = filter_size - 1;
constexpr int patch_width = BLOCK_X * TILE_X + border, patch_height = BLOCK_Y * TILE_Y + border;
constexpr int pitch = patch_width + PAD;

__constant__ float filter[filter_size * filter_size];

struct alignas(VEC * sizeof(float)) Floats {
    float at[VEC];
};

using Sums = float[TILE_Y][TILE_X];

// Adds the patch's rows from `Row` on to every sum that they touch. This is a recursion because
// the compiler declines to unroll a loop so large.
template <int Row> __device__ __forceinline__ void add_rows(Sums &sums, const float *corner)
{
    Floats window[(TILE_X + border) / VEC];
#pragma unroll
    for (int i = 0; i < (TILE_X + border) / VEC; i++)
        window[i] = reinterpret_cast<const Floats *>(corner + Row * pitch)[i];
#pragma unroll
    for (int y = Row > border ? Row - border : 0; y <= Row && y < TILE_Y; y++) {
#pragma unroll
        for (int tap = 0; tap < filter_size; tap++) {
            const float weight = filter[(Row - y) * filter_size + tap];
#pragma unroll
            for (int x = 0; x < TILE_X; x++)
                sums[y][x] += weight * window[(x + tap) / VEC].at[(x + tap) % VEC];
        }
    }
    add_rows<Row + 1>(sums, corner);
}

template <> __device__ __forceinline__ void add_rows<TILE_Y + border>(Sums &, const float *)
{
}

extern "C" __global__ void __launch_bounds__(BLOCK_X *BLOCK_Y)
    convolution(float *out, const float *image, int width, int height)
{
    alignas(16) __shared__ float patch[patch_height][pitch];
    const int left = blockIdx.x * BLOCK_X * TILE_X, top = blockIdx.y * BLOCK_Y * TILE_Y;

    // Past the image's edge the last pixel is repeated: no output that is stored depends on it.
#pragma unroll 8
    for (int i = threadIdx.y * BLOCK_X + threadIdx.x; i < patch_height * patch_width;
         i += BLOCK_X * BLOCK_Y) {
        const int y = i / patch_width, x = i % patch_width;
        const float *pixel = image + (size_t)min(top + y, height + border - 1) * (width + border) +
                             min(left + x, width + border - 1);
        patch[y][x] = READ_ONLY ? __ldg(pixel) : *pixel;
    }
    __syncthreads();

    const int own_left = threadIdx.x * TILE_X, own_top = threadIdx.y * TILE_Y;
    Sums sums = {};
    add_rows<0>(sums, &patch[own_top][own_left]);

#pragma unroll
    for (int y = 0; y < TILE_Y; y++) {
#pragma unroll
        for (int x = 0; x < TILE_X; x += VEC) {
            const int row = top + own_top + y, column = left + own_left + x;
            Floats result;
#pragma unroll
            for (int i = 0; i < VEC; i++)
                result.at[i] = sums[y][x + i];
            if (row < height && column < width)
                *reinterpret_cast<Floats *>(out + (size_t)row * width + column) = result;
        }
    }
}
