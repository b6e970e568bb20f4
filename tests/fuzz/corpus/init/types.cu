#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

namespace outer
{
namespace inner
{
typedef struct {
    float x, y, z;
} Point;
struct Params {
    const float *weights;
    int n;
    short shape[2];
    Point origin;
};
enum class Mode : uint8_t {
    ADD,
    SET
};
__constant__ float taps[3][3];

template <typename T = __nv_bfloat16, int TILE = 16, bool FAST = false>
__global__ static void mixed(T *__restrict__ y, const half2 *h, float4 *v, Point points[],
                             unsigned long long *total, Params p, float2 shift, Mode mode,
                             size_t rows, unsigned /* unused */, int cols /* , int gone */)
{
    int c = blockIdx.x * TILE + threadIdx.x, r = blockIdx.y * TILE + threadIdx.y;
    if (r >= rows || c >= cols)
        return;
    y[r * cols + c] = __low2float(h[c]) + points[r].x * taps[0][1] + p.weights[0];
    v[r].x += shift.x;
    atomicAdd(total, FAST ? 1 : 2);
}
} // namespace inner
} // namespace outer
