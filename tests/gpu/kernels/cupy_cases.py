"""Ways for a CuPy callable to be right, wrong, refused or too large."""

import cupy

COUNT = 1 << 20
SOURCE = """
extern "C" __global__ void twice(float *out, const char *x, int offset)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * reinterpret_cast<const float *>(x + offset)[i];
}
"""


def make(config):
    case = config["CASE"]
    x = cupy.random.rand(COUNT, dtype=cupy.float32)
    twice = cupy.RawKernel("not CUDA" if case == "refused" else SOURCE, "twice")
    blocks = COUNT // (512 if case in ("half", "misaligned") else 256)

    def run():
        if case == "too_large":
            cupy.empty(1 << 45)
        out = x if case == "in_place" else cupy.zeros_like(x)
        twice((blocks,), (256,), (out, x, cupy.int32(case == "misaligned")))
        return out

    return run
