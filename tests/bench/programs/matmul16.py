"""A Triton matrix product with a list of 16 configs. It prints what it measured as JSON."""

import itertools
import json
import time

import torch
import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"TILE_M": m, "TILE_N": n, "TILE_K": k}, num_warps=warps, num_stages=3)
    for m, n, k, warps in itertools.product((64, 128), (128, 256), (32, 64), (4, 8))
]
CALLS, ROUNDS = 2000, 9


@triton.autotune(CONFIGS, key=["size"])
@triton.jit
def product(out, a, b, size, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr):
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)[:, None]
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)[None, :]
    total = tl.zeros([TILE_M, TILE_N], tl.float32)
    for first in range(0, size, TILE_K):
        inner = first + tl.arange(0, TILE_K)
        left = tl.load(a + rows * size + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * size + columns), total)
    tl.store(out + rows * size + columns, total.to(tl.float16))


def launcher(size):
    out, a, b = (torch.randn(size, size, device="cuda").half() for _ in range(3))
    launch = product[lambda meta: (size // meta["TILE_M"], size // meta["TILE_N"])]
    return (lambda: launch(out, a, b, size)), (lambda: torch.allclose(out, a @ b, 1e-2, 1))


def call_cost_us(launch):
    """The host's share of a launch: the least of several rounds, with nothing to compute."""
    rounds = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        for _ in range(CALLS):
            launch()
        rounds.append((time.perf_counter() - began) / CALLS * 1e6)
    return min(rounds)


def main():
    launch, is_right = launcher(4096)
    began = time.monotonic()
    launch()
    torch.cuda.synchronize()
    measured = {"tuning_s": time.monotonic() - began, "tuned_at": time.time()}
    assert is_right()
    measured["winner_ms"] = triton.testing.do_bench(launch, return_mode="median")
    out, a, b = (torch.empty(16, device="cuda").half() for _ in range(3))
    measured["call_us"] = call_cost_us(lambda: product[(0,)](out, a, b, 4096))
    print(json.dumps(measured))


main()
