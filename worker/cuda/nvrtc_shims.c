#include "worker/cuda/nvrtc_shims.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "worker/cuda/toolkit.h"

/* The types are those of <cuda/std/cstdint>, which declares them again: 64 bits are long long. */
static const char STDINT[] =
    "#define __ISOTUNE_INTEGERS(n, type) \\\n"
    "  typedef signed type int##n##_t, int_least##n##_t, int_fast##n##_t; \\\n"
    "  typedef unsigned type uint##n##_t, uint_least##n##_t, uint_fast##n##_t; \\\n"
    "  namespace std { using ::int##n##_t; using ::int_least##n##_t; using ::int_fast##n##_t; \\\n"
    "    using ::uint##n##_t; using ::uint_least##n##_t; using ::uint_fast##n##_t; }\n"
    "__ISOTUNE_INTEGERS(8, char) __ISOTUNE_INTEGERS(16, short)\n"
    "__ISOTUNE_INTEGERS(32, int) __ISOTUNE_INTEGERS(64, long long)\n"
    "typedef int64_t intptr_t, intmax_t;\n"
    "typedef uint64_t uintptr_t, uintmax_t;\n"
    "namespace std { using ::intptr_t; using ::intmax_t; using ::uintptr_t; using ::uintmax_t; }\n"
    "#define INT8_MIN (-128)\n#define INT8_MAX 127\n#define UINT8_MAX 255\n"
    "#define INT16_MIN (-32768)\n#define INT16_MAX 32767\n#define UINT16_MAX 65535\n"
    "#define INT32_MIN (-2147483647 - 1)\n#define INT32_MAX 2147483647\n"
    "#define UINT32_MAX 4294967295U\n"
    "#define INT64_MIN (-9223372036854775807LL - 1)\n#define INT64_MAX 9223372036854775807LL\n"
    "#define UINT64_MAX 18446744073709551615ULL\n"
    "#define INTPTR_MIN INT64_MIN\n#define INTPTR_MAX INT64_MAX\n#define UINTPTR_MAX UINT64_MAX\n"
    "#define INTMAX_MIN INT64_MIN\n#define INTMAX_MAX INT64_MAX\n#define UINTMAX_MAX UINT64_MAX\n"
    "#define PTRDIFF_MIN INT64_MIN\n#define PTRDIFF_MAX INT64_MAX\n#define SIZE_MAX UINT64_MAX\n"
    "#define INT8_C(c) c\n#define INT16_C(c) c\n#define INT32_C(c) c\n#define INT64_C(c) c##LL\n"
    "#define UINT8_C(c) c\n#define UINT16_C(c) c\n#define UINT32_C(c) c##U\n"
    "#define UINT64_C(c) c##ULL\n";

static const char STDDEF[] =
    "#ifndef offsetof\n#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))\n"
    "#endif\n"
    "namespace std { using ::size_t; using ::ptrdiff_t;\n"
    "#if __cplusplus >= 201103L\ntypedef decltype(nullptr) nullptr_t;\n#endif\n}\n";

static const char TYPES[] = "typedef unsigned int uint;\ntypedef unsigned short ushort;\n"
                            "typedef unsigned long ulong;\ntypedef long ssize_t;\n";

static const char LIMITS[] =
    "#define CHAR_BIT 8\n#define SCHAR_MIN (-128)\n#define SCHAR_MAX 127\n#define UCHAR_MAX 255\n"
    "#define CHAR_MIN ((char)-1 < 0 ? SCHAR_MIN : 0)\n"
    "#define CHAR_MAX ((char)-1 < 0 ? SCHAR_MAX : UCHAR_MAX)\n"
    "#define SHRT_MIN (-32768)\n#define SHRT_MAX 32767\n#define USHRT_MAX 65535\n"
    "#define INT_MIN (-2147483647 - 1)\n#define INT_MAX 2147483647\n#define UINT_MAX 4294967295U\n"
    "#define LONG_MIN (-9223372036854775807L - 1)\n#define LONG_MAX 9223372036854775807L\n"
    "#define ULONG_MAX 18446744073709551615UL\n"
    "#define LLONG_MIN (-9223372036854775807LL - 1)\n#define LLONG_MAX 9223372036854775807LL\n"
    "#define ULLONG_MAX 18446744073709551615ULL\n";

static const char FLOAT[] =
    "#define FLT_RADIX 2\n#define FLT_MANT_DIG 24\n#define FLT_DIG 6\n"
    "#define FLT_MIN_EXP (-125)\n#define FLT_MAX_EXP 128\n"
    "#define FLT_MIN_10_EXP (-37)\n#define FLT_MAX_10_EXP 38\n"
    "#define FLT_MAX 3.40282346638528859812e+38F\n#define FLT_MIN 1.17549435082228750797e-38F\n"
    "#define FLT_EPSILON 1.1920928955078125e-7F\n"
    "#define FLT_TRUE_MIN 1.40129846432481707092e-45F\n"
    "#define DBL_MANT_DIG 53\n#define DBL_DIG 15\n"
    "#define DBL_MIN_EXP (-1021)\n#define DBL_MAX_EXP 1024\n"
    "#define DBL_MIN_10_EXP (-307)\n#define DBL_MAX_10_EXP 308\n"
    "#define DBL_MAX 1.79769313486231570815e+308\n#define DBL_MIN 2.22507385850720138309e-308\n"
    "#define DBL_EPSILON 2.22044604925031308085e-16\n"
    "#define DBL_TRUE_MIN 4.94065645841246544177e-324\n";

/* The functions themselves are built into NVRTC. */
static const char MATH[] =
    "#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1204\n"
    "#define INFINITY (1.0f / 0.0f)\n#define NAN (0.0f / 0.0f)\n#else\n"
    "#define INFINITY (__builtin_bit_cast(float, 0x7f800000))\n"
    "#define NAN (__builtin_bit_cast(float, 0x7fc00000))\n#endif\n"
    "#define HUGE_VALF INFINITY\n#define HUGE_VAL ((double)INFINITY)\n"
    "#define M_E 2.7182818284590452354\n#define M_LOG2E 1.4426950408889634074\n"
    "#define M_LOG10E 0.43429448190325182765\n#define M_LN2 0.69314718055994530942\n"
    "#define M_LN10 2.30258509299404568402\n#define M_PI 3.14159265358979323846\n"
    "#define M_PI_2 1.57079632679489661923\n#define M_PI_4 0.78539816339744830962\n"
    "#define M_1_PI 0.31830988618379067154\n#define M_2_PI 0.63661977236758134308\n"
    "#define M_2_SQRTPI 1.12837916709551257390\n#define M_SQRT2 1.41421356237309504880\n"
    "#define M_SQRT1_2 0.70710678118654752440\n"
    "#define __ISOTUNE_BOTH(name) using ::name; using ::name##f;\n"
    "#define __ISOTUNE_FOUR(a, b, c, d) \\\n"
    "  __ISOTUNE_BOTH(a) __ISOTUNE_BOTH(b) __ISOTUNE_BOTH(c) __ISOTUNE_BOTH(d)\n"
    "namespace std {\n"
    "using ::abs; using ::isnan; using ::isinf; using ::isfinite; using ::signbit;\n"
    "__ISOTUNE_FOUR(sin, cos, tan, atan2) __ISOTUNE_FOUR(asin, acos, atan, hypot)\n"
    "__ISOTUNE_FOUR(sinh, cosh, tanh, pow) __ISOTUNE_FOUR(asinh, acosh, atanh, fabs)\n"
    "__ISOTUNE_FOUR(exp, exp2, expm1, sqrt) __ISOTUNE_FOUR(log, log2, log10, log1p)\n"
    "__ISOTUNE_FOUR(erf, erfc, lgamma, tgamma) __ISOTUNE_FOUR(ceil, floor, trunc, round)\n"
    "__ISOTUNE_FOUR(rint, lrint, llrint, nearbyint) __ISOTUNE_FOUR(lround, llround, cbrt, fma)\n"
    "__ISOTUNE_FOUR(fmin, fmax, fdim, copysign) __ISOTUNE_FOUR(fmod, remainder, remquo, modf)\n"
    "__ISOTUNE_FOUR(frexp, ldexp, scalbn, nextafter) __ISOTUNE_BOTH(logb) __ISOTUNE_BOTH(ilogb)\n"
    "}\n";

static const char STDLIB[] =
    "#include <isotune/stddef.h>\n#define EXIT_SUCCESS 0\n#define EXIT_FAILURE 1\n"
    "namespace std { using ::abs; using ::labs; using ::llabs; using ::malloc; using ::free; }\n";

/* Most kernels want no more of <algorithm>, and the toolkit's takes a second to read. */
static const char ALGORITHM[] =
    "namespace std {\n"
    "#define __ISOTUNE_PICK template <class _Tp> __device__ constexpr const _Tp &\n"
    "__ISOTUNE_PICK min(const _Tp &__a, const _Tp &__b) { return __b < __a ? __b : __a; }\n"
    "__ISOTUNE_PICK max(const _Tp &__a, const _Tp &__b) { return __a < __b ? __b : __a; }\n"
    "__ISOTUNE_PICK clamp(const _Tp &__v, const _Tp &__low, const _Tp &__high)\n"
    "{ return __v < __low ? __low : __high < __v ? __high : __v; }\n"
    "}\n";

#define FROM_TOOLKIT(name)                                                                         \
    {                                                                                              \
        name, "#include <cuda/std/" name ">\nnamespace std { using namespace ::cuda::std; }\n"     \
    }

const struct shim NVRTC_SHIMS[] = {
    {"stdint.h cstdint inttypes.h cinttypes isotune/stdint.h", STDINT},
    {"stddef.h cstddef isotune/stddef.h", STDDEF},
    {"sys/types.h isotune/types.h", TYPES},
    {"limits.h climits isotune/limits.h", LIMITS},
    {"float.h cfloat", FLOAT},
    {"math.h cmath isotune/math.h", MATH},
    {"stdlib.h cstdlib", STDLIB},
    {"stdio.h cstdio", "#include <isotune/stddef.h>\nnamespace std { using ::printf; }\n"},
    {"string.h cstring",
     "#include <isotune/stddef.h>\nnamespace std { using ::memcpy; using ::memset; }\n"},
    {"algorithm", ALGORITHM},
    /* Built in, or of use only to the host code that a source may hold. */
    {"assert.h cassert stdbool.h initializer_list new iostream iomanip fstream sstream string "
     "vector random chrono stdexcept memory time.h ctime unistd.h sys/time.h map set unordered_map "
     "unordered_set list deque queue ostream exception thread mutex stdarg.h cstdarg ctype.h "
     "cctype "
     "errno.h cerrno getopt.h",
     "namespace std {}\n"},
    FROM_TOOLKIT("type_traits"),
    FROM_TOOLKIT("limits"),
    FROM_TOOLKIT("utility"),
    FROM_TOOLKIT("array"),
    FROM_TOOLKIT("tuple"),
    FROM_TOOLKIT("functional"),
    FROM_TOOLKIT("numeric"),
    FROM_TOOLKIT("complex"),
    FROM_TOOLKIT("bit"),
};
const size_t NVRTC_SHIM_COUNT = COUNT_OF(NVRTC_SHIMS);

const char NVRTC_PRELUDE[] = "#include <isotune/stddef.h>\n#include <isotune/types.h>\n"
                             "#include <isotune/limits.h>\n#include <isotune/math.h>\n";
const char NVRTC_PRELUDE_INTEGERS[] = "#include <isotune/stdint.h>\n";

/* Newer releases have no type_traits in that inner folder, and are left alone. */
static char *find_in_libcudacxx(const struct string_list *folders, const char *name)
{
    for (size_t i = 0; i < folders->count; i++) {
        if (!toolkit_has(folders->items[i], "cuda/std/detail/libcxx/include/type_traits"))
            continue;
        char *path = xasprintf("%s/cuda/std/%s", folders->items[i], name);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

void shims_yield_to_libcudacxx(const struct string_list *folders, const char *name, char **text)
{
    char *own = strpbrk(name, "/.") ? NULL : find_in_libcudacxx(folders, name);
    if (!own)
        return;
    char *either =
        xasprintf("#ifdef __ISOTUNE_INSIDE\n#include \"%s\"\n#else\n%s#endif\n", own, *text);
    free(*text);
    free(own);
    *text = either;
}
