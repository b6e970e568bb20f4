"""What the tests of isotune.autotune share."""

import linecache

import triton
import triton.language as tl

import isotune

N = 256
FACTOR = tl.constexpr(2.0)


def configs(**values):
    ((name, choices),) = values.items()
    return [triton.Config({name: choice}) for choice in choices]


def outcomes(candidates, name):
    return {each["config"][name]: each["outcome"] for each in candidates}


def quick_bench(call, quantiles):
    call()
    return [1.0, 1.0, 1.0]


@triton.jit
def doubled(values):
    return values * FACTOR


def workspace_kernel(name, **declared):
    source = f"""def {name}(out, work, x, PARTS: tl.constexpr):
    i = tl.arange(0, 64)
    tl.store(work + i, PARTS + tl.load(x + i))
    tl.store(out + i, tl.load(x + i) + PARTS * 1e-2)
"""
    linecache.cache[f"<{name}>"] = (0, None, source.splitlines(keepends=True), f"<{name}>")
    exec(compile(source, f"<{name}>", "exec"), globals())
    return isotune.autotune(configs(PARTS=[1, 2, 3]), key=[], **declared)(
        triton.jit(globals()[name])
    )
