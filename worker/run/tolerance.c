#include "worker/run/tolerance.h"

#include <float.h>

#include "common/job/fill.h"

double tolerance_magnitude(const struct finding *survey)
{
    if (survey->count == 0)
        return 0;
    double count = (double)survey->count;
    /* The geometric mean keeps a few huge values, such as masks, from excusing all the others. */
    return fmin(fmin(sqrt(survey->squares / count), 8 * exp2(survey->exponents / count)), DBL_MAX);
}

struct tolerance tolerance_for(enum dtype type, double magnitude, struct tolerance given)
{
    /* Here `atol` is a share of the magnitude. docs/checking.md gives the reasons. */
    static const struct tolerance defaults[DTYPE_COUNT] = {
        [DTYPE_F8E4M3] = {0.13, 0.03}, [DTYPE_F8E5M2] = {0.26, 0.03}, [DTYPE_F16] = {1e-2, 1e-2},
        [DTYPE_BF16] = {3e-2, 3e-2},   [DTYPE_F32] = {2e-4, 2e-4},    [DTYPE_F64] = {1e-10, 1e-10},
    };
    if (!dtype_is_float(type))
        return (struct tolerance){0, 0};
    /* Subnormal neighbours are further apart than any rtol allows. */
    double smallest = magnitude > 0 ? element_decode_float(fill_format(type), 1) : 0;
    if (given.rtol < 0)
        given.rtol = defaults[type].rtol;
    if (given.atol < 0)
        given.atol = fmax(defaults[type].atol * magnitude, smallest);
    return given;
}
