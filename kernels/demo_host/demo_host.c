/*
 * y = A x, BAND rows at a time, with UNROLL accumulators of LANES floats for each row.
 *
 * Like many tuned kernels it has no code for remainders, and three choices go wrong at this size:
 * - ALIGNED loads from rows that are not aligned are a segmentation fault on x86-64;
 * - a BAND that does not divide the rows writes past the end of y (only A is padded);
 * - a step of LANES * UNROLL that does not divide the columns drops the last of them.
 */
#include <stddef.h>

enum {
    VECTOR_BYTES = LANES * sizeof(float)
};

#if LANES == 1
typedef float vector;
#elif ALIGNED
typedef float vector __attribute__((vector_size(VECTOR_BYTES), may_alias));
#else
typedef float vector __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(sizeof(float))));
#endif

static float sum_of_lanes(vector value)
{
    const union {
        vector whole;
        float lanes[LANES];
    } parts = {value};
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += parts.lanes[lane];
    return sum;
}

static void multiply_band(float *y, const float *a, const float *x, int columns, size_t pitch)
{
    vector sums[BAND][UNROLL] = {0};
    for (int column = 0; column + LANES * UNROLL <= columns; column += LANES * UNROLL) {
        const vector *factors = (const vector *)(x + column);
#pragma GCC unroll 8
        for (int row = 0; row < BAND; row++) {
            const vector *entries = (const vector *)(a + row * pitch + column);
#pragma GCC unroll 8
            for (int i = 0; i < UNROLL; i++)
                sums[row][i] += entries[i] * factors[i];
        }
    }
    for (int row = 0; row < BAND; row++) {
        y[row] = 0;
        for (int i = 0; i < UNROLL; i++)
            y[row] += sum_of_lanes(sums[row][i]);
    }
}

void matvec(float *y, const float *a, const float *x, int rows, int columns, int pitch)
{
    for (int row = 0; row < rows; row += BAND)
        multiply_band(y + row, a + (size_t)row * pitch, x, columns, pitch);
}
