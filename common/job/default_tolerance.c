#include "common/job/default_tolerance.h"

#include <math.h>

struct default_tolerance default_tolerance(enum dtype type, double rtol)
{
    static const struct default_tolerance defaults[DTYPE_COUNT] = {
        [DTYPE_F8E4M3] = {0.13, 0.03}, [DTYPE_F8E5M2] = {0.26, 0.03}, [DTYPE_F16] = {1e-2, 1e-2},
        [DTYPE_BF16] = {3e-2, 3e-2},   [DTYPE_F32] = {2e-4, 2e-4},    [DTYPE_F64] = {1e-10, 1e-10},
    };
    if (rtol < 0)
        return defaults[type];
    return (struct default_tolerance){rtol, fmin(rtol, defaults[type].atol_share)};
}
