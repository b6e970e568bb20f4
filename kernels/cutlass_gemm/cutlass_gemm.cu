// out = A B' in f16, summed in f32, from CUTLASS's collective builders for Hopper. All three
// matrices are row-major, so K is contiguous in both operands.
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/util/packed_stride.hpp>

// Two warp groups share each tile.
struct Cooperative {
    using Mainloop = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
    using Epilogue = cutlass::epilogue::TmaWarpSpecializedCooperative;
};

// Each of two warp groups has a tile of its own, and stores it while the other multiplies.
struct Pingpong {
    using Mainloop = cutlass::gemm::KernelTmaWarpSpecializedPingpong;
    using Epilogue = cutlass::epilogue::TmaWarpSpecialized;
};

using Half = cutlass::half_t;

template <class Tile, class Cluster, int Stages, class Schedule> struct Collectives {
    using Sum = float;
    using Sizes = cute::Shape<int, int, int>;
    using Arch = cutlass::arch::Sm90;
    using TensorCores = cutlass::arch::OpClassTensorOp;
    using RowMajor = cutlass::layout::RowMajor;
    using ColumnMajor = cutlass::layout::ColumnMajor;
    static constexpr int alignment = 16 / sizeof(Half);

    // Each matrix is given as its type, layout and alignment. The second is B', which is K x N.
    using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
        Arch, TensorCores, Half, RowMajor, alignment, Half, ColumnMajor, alignment, Sum, Tile,
        Cluster, cutlass::gemm::collective::StageCount<Stages>,
        typename Schedule::Mainloop>::CollectiveOp;

    // The matrix that an epilogue may add is void here, so it takes no shared memory.
    using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
        Arch, TensorCores, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, Sum, Sum,
        void, RowMajor, alignment, Half, RowMajor, alignment,
        typename Schedule::Epilogue>::CollectiveOp;

    // A struct, since an alias would spell out all of the above in the kernel's mangled name.
    struct Kernel : cutlass::gemm::kernel::GemmUniversal<Sizes, Mainloop, Epilogue> {
    };
};

template <class Stride> Stride dense(int rows, int columns)
{
    return cutlass::make_cute_packed_stride(Stride{}, cute::make_shape(rows, columns, 1));
}

// Blocks walk over the output in bands that are up to `swizzle` clusters wide.
template <int TileM, int TileN, int ClusterM, int ClusterN, int Stages, class Schedule>
cutlass::Status multiply(Half *out, const Half *a, const Half *b, int m, int n, int k, int swizzle,
                         cudaStream_t stream)
{
    using Tile = cute::Shape<cute::Int<TileM>, cute::Int<TileN>, cute::Int<64>>;
    using Cluster = cute::Shape<cute::Int<ClusterM>, cute::Int<ClusterN>, cute::Int<1>>;
    using Kernel = typename Collectives<Tile, Cluster, Stages, Schedule>::Kernel;
    using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

    typename Gemm::Arguments arguments{};
    arguments.mode = cutlass::gemm::GemmUniversalMode::kGemm;
    arguments.problem_shape = cute::make_shape(m, n, k);
    arguments.mainloop.ptr_A = a;
    arguments.mainloop.dA = dense<typename Kernel::StrideA>(m, k);
    arguments.mainloop.ptr_B = b;
    arguments.mainloop.dB = dense<typename Kernel::StrideB>(n, k);
    arguments.epilogue.thread.alpha = 1.0f;
    arguments.epilogue.thread.beta = 0.0f;
    arguments.epilogue.ptr_D = out;
    arguments.epilogue.dD = dense<typename Kernel::StrideD>(m, n);
    arguments.scheduler.max_swizzle_size = swizzle;

    const cutlass::Status status = Gemm::can_implement(arguments);
    if (status != cutlass::Status::kSuccess)
        return status;
    // K is not split, so there is no workspace.
    return Gemm().run(arguments, nullptr, stream);
}
