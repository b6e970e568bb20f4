#include <cuda_fp16.h>

// One thread a row, in double precision.
extern "C" __global__ void reference(half *out, const half *x, int columns, int pitch)
{
    const size_t row = blockIdx.x;
    double squares = 0.0;
    for (int column = 0; column < columns; column++) {
        const double value = __half2float(x[row * pitch + column]);
        squares += value * value;
    }
    const double root = sqrt(squares / columns + 1e-6);
    for (int column = 0; column < columns; column++)
        out[row * columns + column] = __double2half(__half2float(x[row * pitch + column]) / root);
}
