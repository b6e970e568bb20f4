#include <cublas_v2.h>

static cublasHandle_t blas;

cublasStatus_t open_blas()
{
    return cublasCreate(&blas);
}

// cuBLAS is column-major, so it sees the matrix as n x m and must transpose it.
cublasStatus_t reference(float *y, const float *a, const float *x, int m, int n,
                         cudaStream_t stream)
{
    const float one = 1.0f, zero = 0.0f;
    const cublasStatus_t status = cublasSetStream(blas, stream);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    return cublasSgemv(blas, CUBLAS_OP_T, n, m, &one, a, n, x, 1, &zero, y, 1);
}
