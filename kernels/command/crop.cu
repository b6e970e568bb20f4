// A whole program as a candidate: it cuts the left and right margins off an image, checks the
// result, and prints its time or its failure as one line of JSON.
//
// Wider loads are faster, but a row starts MARGIN floats into the image. With a margin of 2,
// VEC = 4 reads 16 bytes at an address that is a multiple of only 8, and the GPU faults.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct alignas(VEC * sizeof(float)) Pack {
    float values[VEC];
};

struct Shape {
    int rows, columns, margin;
    __host__ __device__ size_t pitch() const
    {
        return columns + 2 * margin;
    }
};

__global__ void crop(float *out, const float *image, Shape shape)
{
    int column = (blockIdx.x * blockDim.x + threadIdx.x) * VEC;
#pragma unroll
    for (int i = 0; i < ROWS_PER_BLOCK; i++) {
        size_t row = blockIdx.y * ROWS_PER_BLOCK + i;
        if (row < shape.rows && column < shape.columns)
            *reinterpret_cast<Pack *>(out + row * shape.columns + column) =
                *reinterpret_cast<const Pack *>(image + row * shape.pitch() + shape.margin +
                                                column);
    }
}

// Null for an error that is not this config's fault, such as a missing driver.
static const char *outcome_of(cudaError_t error)
{
    switch (error) {
    case cudaErrorMisalignedAddress:
        return "misaligned_address";
    case cudaErrorIllegalAddress:
        return "illegal_address";
    case cudaErrorIllegalInstruction:
        return "illegal_instruction";
    case cudaErrorLaunchFailure:
        return "launch_failure";
    case cudaErrorAssert:
        return "device_assert";
    case cudaErrorMemoryAllocation:
        return "out_of_memory";
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorLaunchOutOfResources:
        return "over_limit";
    default:
        return nullptr;
    }
}

static void check(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    if (const char *outcome = outcome_of(error))
        printf("{\"outcome\": \"%s\", \"detail\": \"%s\"}\n", outcome, cudaGetErrorName(error));
    else
        fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
}

static float median_time_ms(float *out, const float *image, Shape shape, int block)
{
    dim3 grid((shape.columns + block * VEC - 1) / (block * VEC),
              (shape.rows + ROWS_PER_BLOCK - 1) / ROWS_PER_BLOCK);
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    std::vector<float> times(21);
    for (float &time : times) {
        check(cudaEventRecord(start));
        crop<<<grid, block>>>(out, image, shape);
        check(cudaGetLastError());
        check(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop));
        check(cudaEventElapsedTime(&time, start, stop));
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

static bool is_right(const std::vector<float> &out, const std::vector<float> &image, Shape shape)
{
    for (size_t i = 0; i < out.size(); i++) {
        float expected =
            image[i / shape.columns * shape.pitch() + shape.margin + i % shape.columns];
        if (out[i] != expected) {
            printf("{\"outcome\": \"wrong_result\", \"detail\": \"out[%zu] is %g, expected %g\"}\n",
                   i, out[i], expected);
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fprintf(stderr, "usage: crop ROWS COLUMNS MARGIN BLOCK\n");
        return 2;
    }
    Shape shape{atoi(argv[1]), atoi(argv[2]), atoi(argv[3])};
    std::vector<float> image(shape.rows * shape.pitch()), out((size_t)shape.rows * shape.columns);
    for (size_t i = 0; i < image.size(); i++)
        image[i] = i % 1000003;

    float *device_image, *device_out;
    size_t image_bytes = image.size() * sizeof(float), out_bytes = out.size() * sizeof(float);
    check(cudaMalloc(&device_image, image_bytes));
    check(cudaMalloc(&device_out, out_bytes));
    check(cudaMemcpy(device_image, image.data(), image_bytes, cudaMemcpyHostToDevice));
    check(cudaMemset(device_out, 0xff, out_bytes)); // NaN wherever the kernel does not write

    float time_ms = median_time_ms(device_out, device_image, shape, atoi(argv[4]));
    check(cudaMemcpy(out.data(), device_out, out_bytes, cudaMemcpyDeviceToHost));
    if (!is_right(out, image, shape))
        return 1;
    printf("{\"time_ms\": %g}\n", time_ms);
    return 0;
}
