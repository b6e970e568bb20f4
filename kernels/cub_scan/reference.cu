#include <cub/device/device_scan.cuh>

// The usual call, with the policy that CUB ships for this GPU.
cudaError_t reference(int *out, const int *x, unsigned n, void *workspace, size_t workspace_bytes,
                      cudaStream_t stream)
{
    return cub::DeviceScan::InclusiveSum(workspace, workspace_bytes, x, out, n, stream);
}
