// Several elements that move in one load or store.
#pragma once

// The alignment lets the compiler use one instruction, of 16 bytes at most.
template <typename Element, int Size>
struct alignas(Size * sizeof(Element) < 16 ? Size * sizeof(Element) : 16) Vector {
    Element at[Size];
};

// Faults unless `source` has the alignment of the vector.
template <int Size, typename Element>
__device__ __forceinline__ Vector<Element, Size> load_vector(const Element *source)
{
    return *reinterpret_cast<const Vector<Element, Size> *>(source);
}

// The same value from narrow loads, at any address.
template <int Size, typename Element>
__device__ __forceinline__ Vector<Element, Size> load_elements(const Element *source)
{
    Vector<Element, Size> result;
#pragma unroll
    for (int i = 0; i < Size; i++)
        result.at[i] = source[i];
    return result;
}

template <typename Element, int Size>
__device__ __forceinline__ void store_vector(Element *target, Vector<Element, Size> value)
{
    *reinterpret_cast<Vector<Element, Size> *>(target) = value;
}
