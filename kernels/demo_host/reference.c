#include <stddef.h>

void reference(float *y, const float *a, const float *x, int rows, int columns, int pitch)
{
    for (int row = 0; row < rows; row++) {
        double sum = 0;
        for (int column = 0; column < columns; column++)
            sum += (double)a[(size_t)row * pitch + column] * x[column];
        y[row] = (float)sum;
    }
}
