/*
 * Holds a function's prototype to the job's arguments, at compile time. It comes after abi.h, emits
 * no code, and needs no header, since NVRTC has none. glue_errors.c reads its complaints.
 */
namespace isotune_glue
{

template <class T> struct plain {
    typedef T type;
};
template <class T> struct plain<const T> : plain<T> {
};
template <class T> struct plain<T &> : plain<T> {
};
template <class T> struct plain<T &&> : plain<T> {
};

template <class T, class = char> struct size_or_0 {
    enum {
        value = 0
    };
};
template <class T> struct size_or_0<T, typename plain<decltype(char(sizeof(T)))>::type> {
    enum {
        value = __is_class(T) ? sizeof(T) : 0
    };
};

template <int Kind, int Pointee = 0> struct of_kind {
    enum {
        kind = Kind,
        pointee_bytes = Pointee
    };
};
template <class T>
struct traits : of_kind<__is_class(T) || __is_union(T) ? ISOTUNE_OBJECT : ISOTUNE_INTEGER> {
};
template <class T> struct traits<T *> : of_kind<ISOTUNE_POINTER, size_or_0<T>::value> {
};
template <class T> struct traits<T *__restrict__> : traits<T *> {
};
template <> struct traits<float> : of_kind<ISOTUNE_FLOAT> {
};
template <> struct traits<double> : of_kind<ISOTUNE_FLOAT> {
};
template <> struct traits<unsigned long> : of_kind<ISOTUNE_UINT64> {
};
template <> struct traits<unsigned long long> : of_kind<ISOTUNE_UINT64> {
};
#ifndef __CUDACC_RTC__
template <> struct traits<cudaStream_t> : of_kind<ISOTUNE_STREAM> {
};
#endif

template <class Result, class... Parameters> struct prototype {
    typedef Result (*isotune_pointer)(Parameters...);
    enum {
        isotune_count = sizeof...(Parameters)
    };
};
template <class Result, class... Parameters>
prototype<Result, Parameters...> isotune_prototype_of(Result (*)(Parameters...));

/* Past the last parameter it is a char. */
template <int Index, class Prototype> struct parameter {
    typedef char declared;
};
template <int Index, class Result, class First, class... Rest>
struct parameter<Index, prototype<Result, First, Rest...>>
    : parameter<Index - 1, prototype<Result, Rest...>> {
};
template <class Result, class First, class... Rest>
struct parameter<0, prototype<Result, First, Rest...>> {
    typedef First declared;
};

/* `Index` is -1 if the count is wrong, which is then in `Bytes`. */
template <bool Fits, int Site, int Index, int Kind, int Bytes> struct mismatch {
    static_assert(Fits, "the job's arguments do not fit");
};

template <class Prototype, int Site, int Least, int Most>
struct isotune_check_count
    : mismatch<(Least <= Prototype::isotune_count && Prototype::isotune_count <= Most), Site, -1, 0,
               Prototype::isotune_count> {
};

template <class Prototype, int Index>
using type_of = typename plain<typename parameter<Index, Prototype>::declared>::type;

template <class Prototype, int Site, int Index, int Kinds, int Bytes,
          class T = type_of<Prototype, Index>>
struct isotune_check_parameter
    : mismatch<(Index >= Prototype::isotune_count ||
                ((traits<T>::kind & Kinds) && sizeof(T) == Bytes) ||
                ((Kinds & ISOTUNE_OBJECT_POINTER) && traits<T>::pointee_bytes == Bytes)),
               Site, Index, traits<T>::kind, sizeof(T)> {
};

/* Passes over a wrong count or size, which shows in the cubin too. */
template <class Prototype, int Site, int Index, int Kinds, int Bytes, int Count,
          class T = type_of<Prototype, Index>>
struct isotune_check_kind : mismatch<(Prototype::isotune_count != Count || sizeof(T) != Bytes ||
                                      (traits<T>::kind & Kinds)),
                                     Site, Index, traits<T>::kind, sizeof(T)> {
};

} // namespace isotune_glue
