#include "worker/run/tolerance.h"

#include "common/job/default_tolerance.h"
#include "common/job/fill.h"

struct tolerance tolerance_for(enum dtype type, double magnitude, struct tolerance given)
{
    if (!dtype_is_float(type))
        return (struct tolerance){0, 0};
    struct default_tolerance usual = default_tolerance(type, given.rtol);
    /* Subnormal neighbours are further apart than any rtol allows. */
    double smallest = magnitude > 0 ? element_decode_float(fill_format(type), 1) : 0;
    return (struct tolerance){
        usual.rtol, given.atol < 0 ? fmax(usual.atol_share * magnitude, smallest) : given.atol};
}
