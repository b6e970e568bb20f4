#include <cublas_v2.h>

static cublasHandle_t blas;

cublasStatus_t open_blas()
{
    const cublasStatus_t status = cublasCreate(&blas);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    // Should cuBLAS split K, the partial sums must stay in f32 for the job's tolerance to hold.
    return cublasSetMathMode(blas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

// cuBLAS is column-major and so sees each matrix transposed. It is asked for out' = B A'.
cublasStatus_t reference(__half *out, const __half *a, const __half *b, int m, int n, int k,
                         cudaStream_t stream)
{
    const float one = 1.0f, zero = 0.0f;
    const cublasStatus_t status = cublasSetStream(blas, stream);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    return cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one, b, CUDA_R_16F, k, a,
                        CUDA_R_16F, k, &zero, out, CUDA_R_16F, n, CUBLAS_COMPUTE_32F,
                        CUBLAS_GEMM_DEFAULT);
}
