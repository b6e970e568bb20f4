"""Repros of CUDA jobs are built with nvcc and run against the stand-in driver."""

import json
import os
from pathlib import Path

from support.daemon import Daemon
from support.jobs import scale_job, write_job
from support.repros import loader_settings, make_repro, run
from support.stand_in_driver import StandIn, needs_stand_in, uuid_of
from support.toolkit import needs_toolkit

pytestmark = [needs_stand_in, needs_toolkit]

# T and N are also names in the toolkit's headers.
SOURCE = """\
#include <cooperative_groups.h>
#include <cuda.h>
namespace outer {
__constant__ float table[4];
template <int Steps> __global__ void scale(float *out, const float *x, int n)
{
#pragma unroll N // by a macro
    for (uint32_t i = 0; i < n; i++)
        out[i] = T(Steps) * x[i] * table[i % 4] * PAIR(1, 2);
}
}
extern "C" __global__ void tiled(const __grid_constant__ CUtensorMap map) {}
"""


def cuda_job(folder: Path) -> Path:
    job = scale_job(
        language="cuda",
        source="scale.cu",
        kernel=None,
        problem=None,
        parameters={"N": [2, 4], "T": ["float"]},
        default={"N": 2, "T": "float"},
        options=["-DPAIR(a,b)=(a+b)", "--use_fast_math", "-default-device", "-Xptxas=-O2"],
        timeouts={"run_seconds": 1},
        launches=[
            {
                "kernel": "outer::scale<N>",
                "grid": [8],
                "block": ["N * 32"],
                "cluster": [2],
                "shared_bytes": 65536,
                "args": ["out", "x", "n"],
            },
            {"kernel": "tiled", "grid": [1], "block": [1], "args": ["map"]},
        ],
        arguments=[
            {"name": "out", "type": "f32", "count": 1024, "role": "out"},
            {"name": "x", "type": "f32", "count": 1024, "fill": "normal"},
            {"name": "n", "type": "i32", "value": 1024},
            {"name": "table", "type": "f32", "count": 4, "fill": 3, "symbol": "outer::table"},
            {"name": "map", "type": "tensor_map", "of": "x", "dims": [32, 32], "box": [8, 8]},
        ],
    )
    return write_job(folder, job, SOURCE)


def writes(argument: int, offset: int) -> dict[str, object]:
    return {"writes": [{"argument": argument, "offset": offset, "bytes": 4, "byte": 1}]}


ENDINGS: list[tuple[dict[str, object], str]] = [
    ({"fault": 716}, "misaligned_address"),
    ({"fault": 719}, "launch_failure"),
    ({"fault": 710}, "device_assert"),
    ({"refuse": 701}, "over_limit"),
    ({"hang": True}, "timeout"),
    (writes(0, 1 << 40), "illegal_address"),
    (writes(0, 4096), "out_of_bounds: write past the end of out, at out[1024]"),
    (writes(0, 1 << 20), "out_of_bounds: write past the end of out, at out[262144]"),
    (writes(1, 8), "out_of_bounds: write into the input x, at x[2]"),
    (writes(0, 0), "wrong_result"),
    (
        {"writes": [{"argument": 0, "bytes": 16, "from": {"symbol": "_ZN5outer5tableE"}}]},
        "wrong_result: out[0] is 3,",
    ),
]


def test_launches_and_faults(daemon: Daemon, tmp_path: Path) -> None:
    folder = make_repro(daemon.cli, cuda_job(tmp_path), "N=4", "--arch", "sm_90")
    with StandIn() as driver:
        driver.env.update(loader_settings())
        assert "outputs match" in run(folder, 0, driver.env)
        first, second = driver.events("launch")[-2:]
        assert first["kernel"] == "_ZN5outer5scaleILi4EEEvPfPKfi"
        assert (first["grid"], first["block"]) == (8, 128)
        assert (first["cluster"], first["shared_bytes"]) == (2, 65536)
        assert second["kernel"] == "tiled"
        for rule, ending in ENDINGS:
            driver.update(kernels=[{"block": 128, **rule}])
            assert f"repro: {ending}" in run(folder, 1, driver.env)
        driver.update(kernels=[{"block": 64, "fault": 716}])
        assert "in the reference: misaligned_address" in run(folder, 2, driver.env)
        driver.update(init_error=100)
        assert "cannot run: cuInit" in run(folder, 2, driver.env)


SANITIZER = """\
#!/bin/sh
test -x repro -a -f candidate.cubin || exit 9
echo "========= COMPUTE-SANITIZER"
echo "========= Invalid __global__ read of size 16 bytes"
echo "=========     at void outer::scale<(int)4>(float *)+0x70 in $PWD/src/scale.cu:9"
echo "========= on $CUDA_VISIBLE_DEVICES"
exit 1
"""


def test_the_sanitizers_place_is_quoted(daemon: Daemon, tmp_path: Path) -> None:
    words = ("explain", cuda_job(tmp_path), "--sanitize", "--config", "N=4", "--json")
    tool = tmp_path / "tools" / "compute-sanitizer"
    tool.parent.mkdir()
    nothing = {"PATH": str(tool.parent), "CUDA_HOME": str(tmp_path)}
    assert (
        "compute-sanitizer is not installed" in daemon.cli.run(*words, status=1, env=nothing).stdout
    )
    tool.write_text(SANITIZER)
    tool.chmod(0o755)
    with StandIn() as driver:
        environment = {**driver.env, "PATH": f"{tool.parent}:{os.environ['PATH']}"}
        found = json.loads(daemon.cli.run(*words, env=environment).stdout)
    assert found["fault"] == "Invalid __global__ read of size 16 bytes"
    assert (found["file"], found["line"]) == (str(tmp_path / "scale.cu"), 9)
    assert found["source_line"].startswith("out[i] = ")
    assert uuid_of(0) in found["log"]
