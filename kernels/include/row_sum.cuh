// One block sums a function of two long rows. Tuning parameters:
//   THREADS  in the block
//   VEC      elements in one load
//   UNROLL   loads from each row that a thread has in flight
//   PEEL     take single elements up to the first cache line boundary
// Without PEEL the wide loads begin where the row does, and fault if that is not aligned.
#pragma once

#include "block_sum.cuh"
#include "vector.cuh"

template <typename Element> __device__ __forceinline__ int elements_to_line(const Element *start)
{
    constexpr size_t line_bytes = 128;
    return -reinterpret_cast<size_t>(start) % line_bytes / sizeof(Element);
}

// `term(vector of a, vector of b, column)` gives the share of those elements, and must take
// vectors of 1 and of VEC. The rows must be equally far from a cache line boundary.
template <typename Element, typename Term>
__device__ __forceinline__ float row_sum(const Element *a, const Element *b, int length, Term term)
{
    constexpr int stride = THREADS * VEC;
    const int thread = threadIdx.x;
    const int begin = PEEL ? min(elements_to_line(a), length) : 0;
    const int end = length - (length - begin) % VEC;
    float sum = 0.0f;

    int column = begin + thread * VEC;
#pragma unroll 1
    for (; column + (UNROLL - 1) * stride < end; column += UNROLL * stride) {
        Vector<Element, VEC> of_a[UNROLL], of_b[UNROLL];
#pragma unroll
        for (int i = 0; i < UNROLL; i++) {
            of_a[i] = load_vector<VEC>(a + column + i * stride);
            of_b[i] = load_vector<VEC>(b + column + i * stride);
        }
#pragma unroll
        for (int i = 0; i < UNROLL; i++)
            sum += term(of_a[i], of_b[i], column + i * stride);
    }
#pragma unroll 1
    for (; column < end; column += stride)
        sum += term(load_vector<VEC>(a + column), load_vector<VEC>(b + column), column);

        // What lies before `begin` and after `end`.
#pragma unroll 1
    for (int i = thread; i < begin + length - end; i += THREADS) {
        column = i < begin ? i : end + i - begin;
        sum += term(load_vector<1>(a + column), load_vector<1>(b + column), column);
    }
    return block_sum(sum);
}
