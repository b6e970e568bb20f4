#include <cstdio>
#include <cuda_fp16.h>
#define CHECK(call)                                                                                \
    do {                                                                                           \
        if (call)                                                                                  \
            printf(#call);                                                                         \
    } while (0)
#define UP(a, b) (((a) + (b)-1) / (b))
#ifndef UNROLL
#define UNROLL 4
#endif
#if defined(WIDE) && WIDE > 1
typedef double real;
#else
typedef float real;
#endif

template <class T> struct Pack {
    static constexpr int size = 16 / sizeof(T);
    T items[size];
};
using pack = Pack<real>;

__device__ void put(real *to, real value)
{
    *to = value;
}

template <int EACH>
__global__ void __launch_bounds__(512)
    gather(real *out, const real *__restrict__ table, const int *rows, int n, int width, float gain)
{
    static_assert(EACH <= 4, "registers");
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * EACH * pack::size;
    constexpr int unroll = UNROLL;
#pragma unroll unroll
    for (int i = first; i < first + EACH * pack::size && i < n * width; i++)
        put(out + i, gain * sqrtf(table[rows[i / width] * width + i % width]));
}

void run(int version, real *out, const real *table, const int *rows, int n, int width,
         int block_size, cudaStream_t stream = 0)
{
    dim3 grid(UP(n * width, block_size * 2 * pack::size));
    switch (version) {
    case 1:
        gather<2><<<grid, block_size, 0, stream>>>(out, table, rows, n, width, 0.25f);
        break;
    case 3:
        gather<2><<<grid, block_size>>>(out, table, rows, n, width, 0.25f);
    }
}

int main()
{
    const int n = 1 << 10, width = 768;
    int words = 5000, sizes[] = {64, 128, 256};
    real *out, *table;
    int *rows;
    size_t bytes = sizeof(real) * n * width;
    CHECK(cudaMalloc((void **)&out, bytes));
    CHECK(cudaMalloc(&table, words * width * sizeof *table));
    CHECK(cudaMalloc(&rows, n * sizeof(int)));
    for (int j = 0; j < 3; j++) {
        int block_size = sizes[j];
        run(1, out, table, rows, n, width, block_size);
    }
}
