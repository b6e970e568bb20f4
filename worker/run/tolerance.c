#include "worker/run/tolerance.h"

#include <float.h>

#include "common/job/default_tolerance.h"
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
    if (!dtype_is_float(type))
        return (struct tolerance){0, 0};
    /* Subnormal neighbours are further apart than any rtol allows. */
    double smallest = magnitude > 0 ? element_decode_float(fill_format(type), 1) : 0;
    if (given.rtol < 0)
        given.rtol = default_tolerance(type).rtol;
    if (given.atol < 0)
        given.atol = fmax(default_tolerance(type).atol_share * magnitude, smallest);
    return given;
}
