// Tensor core instructions. Each takes 32 bytes along K from both operands, which is 16 f16 or
// 32 fp8 values, so the code around them is the same for both types.
//
// A thread's sums are a float[4] for each 16 x 8 piece of the result: two adjacent columns from
// 2 * (lane % 4), in row lane / 4 and then in the row 8 below.
#pragma once

enum class Operands {
    f16,
    e4m3
};

// Four matrices of 8 rows by 16 bytes; each lane gives the address of one row.
__device__ __forceinline__ void load_matrices(unsigned (&parts)[4], unsigned row_address)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                 : "r"(row_address)
                 : "memory");
}

#define FOUR_SUMS(s) "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
#define WARP_MMA(shape_and_types)                                                                  \
    asm("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"       \
        " {%0, %1, %2, %3};"                                                                       \
        : FOUR_SUMS(sums)                                                                          \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high))

// One warp adds a 16 x 8 product of operands in registers.
template <Operands Type>
__device__ __forceinline__ void warp_mma(float (&sums)[4], const unsigned (&a)[4], unsigned b_low,
                                         unsigned b_high)
{
    if constexpr (Type == Operands::f16)
        WARP_MMA("m16n8k16.row.col.f32.f16.f16.f32");
    else
        WARP_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32");
}

// For rows of 128 bytes with the 128-byte swizzle, in groups of 8 that are aligned to 1024 bytes.
__device__ __forceinline__ unsigned long long matrix_descriptor(unsigned address)
{
    constexpr unsigned long long leading_offset = 1; // unused with this swizzle
    constexpr unsigned long long group_stride = 1024 / 16;
    constexpr unsigned long long swizzle_128 = 1;
    return (address & 0x3ffff) / 16 | leading_offset << 16 | group_stride << 32 | swizzle_128 << 62;
}

// clang-format off
#define SUMS_16(i) FOUR_SUMS(sums[i]), FOUR_SUMS(sums[i + 1]), FOUR_SUMS(sums[i + 2]), FOUR_SUMS(sums[i + 3])
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 4), SUMS_16(i + 8), SUMS_16(i + 12)
#define FIRST_64 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15" \
    ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31" \
    ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
    ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NEXT_64 \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
    ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define GROUP_MMA_128(k_and_types, flags) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n128" k_and_types \
                 " {" FIRST_64 "}, %64, %65, " flags ";" \
                 : SUMS_64(0) : "l"(a), "l"(b) : "memory")
#define GROUP_MMA_256(k_and_types, flags) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n256" k_and_types \
                 " {" FIRST_64 NEXT_64 "}, %128, %129, " flags ";" \
                 : SUMS_64(0), SUMS_64(16) : "l"(a), "l"(b) : "memory")
// clang-format on

// Four warps start to add a 64 x 128 or 64 x 256 product of operands in shared memory (sm_90a).
// The flags say: keep the sums, negate neither operand and, for f16, transpose neither.
template <Operands Type, int Pieces>
__device__ __forceinline__ void group_mma(float (&sums)[Pieces][4], unsigned a_address,
                                          unsigned b_address)
{
    static_assert(Pieces == 16 || Pieces == 32, "wgmma is wrapped for 128 and 256 columns");
    const unsigned long long a = matrix_descriptor(a_address), b = matrix_descriptor(b_address);
    if constexpr (Type == Operands::f16 && Pieces == 16)
        GROUP_MMA_128("k16.f32.f16.f16", "1, 1, 1, 0, 0");
    else if constexpr (Type == Operands::f16)
        GROUP_MMA_256("k16.f32.f16.f16", "1, 1, 1, 0, 0");
    else if constexpr (Pieces == 16)
        GROUP_MMA_128("k32.f32.e4m3.e4m3", "1, 1, 1");
    else
        GROUP_MMA_256("k32.f32.e4m3.e4m3", "1, 1, 1");
}

__device__ __forceinline__ void group_mma_begin()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void group_mma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the newest `Pending` batches.
template <int Pending> __device__ __forceinline__ void group_mma_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// The compiler does not know that wgmma is asynchronous. This keeps it from moving other uses of
// the sums across the begin or the wait.
template <int Rows, int Pieces> __device__ __forceinline__ void pin(float (&sums)[Rows][Pieces][4])
{
#pragma unroll
    for (int i = 0; i < Rows * Pieces; i++)
        asm volatile("" : FOUR_SUMS(sums[i / Pieces][i % Pieces])::"memory");
}
