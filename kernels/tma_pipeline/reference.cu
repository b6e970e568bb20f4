// One thread an output, in double precision.
extern "C" __global__ void reference(float *out, const float *x, const float *weights, int rows,
                                     int columns)
{
    const size_t batch = blockIdx.y;
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= columns)
        return;
    double sum = 0.0;
    for (size_t row = batch * rows; row < (batch + 1) * rows; row++)
        sum += (double)weights[row] * x[row * columns + column];
    out[batch * columns + column] = (float)sum;
}
