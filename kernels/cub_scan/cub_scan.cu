// CUB's device-wide prefix sum, under a tuning policy of our choice. cub::DeviceScan takes no
// policy, so this calls the layer below it.
#include <cub/device/dispatch/dispatch_scan.cuh>
#include <cuda/std/functional>

// CUB picks from a chain of policies by architecture. This chain has one link, which serves all.
template <int Threads, int Items, cub::BlockLoadAlgorithm Load, cub::BlockStoreAlgorithm Store>
struct Policies {
    struct MaxPolicy : cub::ChainedPolicy<0, MaxPolicy, MaxPolicy> {
        using ScanPolicyT = cub::AgentScanPolicy<Threads, Items, int, Load, cub::LOAD_DEFAULT,
                                                 Store, cub::BLOCK_SCAN_WARP_SCANS>;
    };
};

// Fails with cudaErrorInvalidValue if the workspace is too small.
template <int Threads, int Items, cub::BlockLoadAlgorithm Load, cub::BlockStoreAlgorithm Store>
cudaError_t prefix_sum(int *out, const int *x, unsigned n, void *workspace, size_t workspace_bytes,
                       cudaStream_t stream)
{
    using Add = cuda::std::plus<>;
    using NoFirstValue = cub::NullType; // which makes the scan inclusive
    using Scan = cub::DispatchScan<const int *, int *, Add, NoFirstValue, unsigned, int,
                                   cub::ForceInclusive::No, Policies<Threads, Items, Load, Store>>;
    return Scan::Dispatch(workspace, workspace_bytes, x, out, Add{}, NoFirstValue{}, n, stream);
}
