#!/usr/bin/env python3
"""Jobs whose sources include CUB, or cooperative groups. The stand-in driver plays the GPU.

Each is tuned twice. The second time a macro names its headers, which keeps isotune from knowing
them: every config then reads them, and reads CUB twice, since its first attempt uses --minimal.
"""

import os
import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.measuring import Row
from support.daemon import Daemon
from support.programs import BUILD

CORES = min(len(os.sched_getaffinity(0)), 16)
CONFIGS = 12 * CORES
JOB = {
    "name": "k",
    "source": "k.cu",
    "kernel": "k",
    "parameters": {"ID": list(range(1, CONFIGS + 1))},
    "arguments": [{"name": "out", "type": "i32", "count": 4096, "role": "out"}],
    "grid": [1],
    "block": [32],
    "reference": "none",
    "search": {"strategy": "exhaustive"},
}

SCAN = """
__global__ void k(int *out)
{
    constexpr int threads = 64 << ID % 3;
    using Load = cub::BlockLoad<int, threads, 2 + ID % 7, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    int items[2 + ID % 7];
    Load().Load(out, items);
    cub::BlockScan<int, threads>().InclusiveSum(items, items);
    cub::StoreDirectBlocked(threadIdx.x, out + ID, items);
}
"""
PRODUCT = """
namespace cg = cooperative_groups;
using namespace nvcuda::wmma;
__global__ void k(int *out)
{
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 0);
    for (int i = 0; i < 1 + ID % 8; i++) {
        load_matrix_sync(a, (half *)out + 256 * i, 16);
        load_matrix_sync(b, (half *)out + 256 * (i + ID), 16);
        mma_sync(c, a, b, c);
    }
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    out[threadIdx.x] = cg::reduce(warp, c.x[0], cg::plus<float>());
}
"""
CUB = [f"cub/block/block_{name}.cuh" for name in ("load", "scan", "store")]
GROUPS = ["cuda_fp16.h", "mma.h", "cooperative_groups.h", "cooperative_groups/reduce.h"]
CASES = [("CUB", CUB, SCAN, 5), ("fp16, mma and cooperative groups", GROUPS, PRODUCT, 3)]


@dataclass
class Tuning:
    wall_s: float
    processor_s: float
    binaries: dict[int, str]


def children_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def tune(source: str) -> Tuning:
    """With a daemon of its own, whose caches are empty."""
    libraries = [str(BUILD / "support/stand-in"), *filter(None, [os.getenv("LD_LIBRARY_PATH")])]
    before_s = children_s()
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        (folder / "conf").write_text(f"compile_jobs = {CORES}\n")
        env = {"LD_LIBRARY_PATH": ":".join(libraries)}
        daemon = Daemon(folder / "daemon", folder, "--config", folder / "conf", env=env).start()
        try:
            with daemon.connect(timeout=1800) as rpc:
                began = time.monotonic()
                answer = rpc.call("tune", job=JOB, files={"k.cu": source})
                wall_s = time.monotonic() - began
                candidates = rpc.call("results", job=answer["job"])["candidates"]
        finally:
            daemon.close()
    binaries = {each["config"]["ID"]: each["binary"] for each in candidates}
    return Tuning(wall_s, children_s() - before_s, binaries)


def measure(name: str, headers: list[str], kernel: str, least: float) -> list[Row]:
    quick = tune("".join(f"#include <{each}>\n" for each in headers) + kernel)
    plain = tune(
        "".join(f"#define H{i} <{each}>\n#include H{i}\n" for i, each in enumerate(headers))
        + kernel
    )
    same = sum(quick.binaries[key] == binary for key, binary in plain.binaries.items())
    return [
        Row(
            f"{name}: configs a second, over plain compiles",
            f"{CONFIGS} on {CORES} cores in {quick.wall_s:.1f} s against {plain.wall_s:.1f} s",
            plain.wall_s / quick.wall_s,
            least=least,
        ),
        Row(
            f"{name}: the same, by processor time",
            f"{quick.processor_s:.1f} s against {plain.processor_s:.1f} s",
            plain.processor_s / quick.processor_s,
            least=least,
        ),
        Row(f"{name}: share of equal cubins", f"{same} of {CONFIGS}", same / CONFIGS, least=1),
    ]


def main() -> int:
    rows = [row for case in CASES for row in measure(*case)]
    print(*rows, sep="\n")
    return int(not all(row.met for row in rows))


if __name__ == "__main__":
    sys.exit(main())
