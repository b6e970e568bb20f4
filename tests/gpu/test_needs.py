"""Launch attributes, computed shared memory, tables, layouts and options, under both compilers."""

import json
import shutil
import sys
from importlib.util import find_spec

import pytest

from gpu.tuning import SMALL, tune
from support.jobs import write_job

GRID = {"grid": "N / 256", "block": 256}
PLAIN = {"kernel": "plain", "args": ["y", "x"], **GRID}
FACTOR = {"name": "factor", "type": "f32", "value": 2, "symbol": "factor", "pass": False}
STEP = {"name": "step", "type": "i32", "value": "STEP"}

both_compilers = pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])


def job(folder, *more_arguments, sums="N", **keys):
    shutil.copy(SMALL / "needs.cu", folder)
    arguments = [
        {"name": "y", "type": "f32", "count": "N", "role": "out"},
        {"name": "x", "type": "f32", "count": "N"},
        {"name": "sums", "type": "f32", "count": sums, "role": "scratch"},
        {"name": "n", "type": "i32", "value": "N"},
        *more_arguments,
    ]
    spec = {"source": "needs.cu", "problem": {"N": 16384}, "arguments": arguments}
    (folder / "job.json").write_text(json.dumps({**spec, "reference": PLAIN, **keys}))
    return folder / "job.json"


@both_compilers
def test_a_cooperative_grid_runs_unless_it_is_too_large(service, tmp_path, compiler):
    path = job(
        tmp_path,
        compiler=compiler,
        kernel="across_grid",
        cooperative=True,
        grid="BLOCKS",
        block=256,
        options=["--maxrregcount={REGISTERS}"],
        parameters={"BLOCKS": [8, 100000], "REGISTERS": [16, 64]},
    )
    tune(service, path).expect(lambda c: "ok" if c["BLOCKS"] == 8 else "over_limit", 4)


@pytest.mark.hopper
@both_compilers
def test_a_programmatic_launch_overlaps_so_it_must_wait(service, tmp_path, compiler):
    launches = [
        {"kernel": "primary", "args": ["sums", "x"], **GRID},
        {"kernel": "dependent<SYNC>", "args": ["y", "sums"], "programmatic": "EARLY", **GRID},
    ]
    parameters = {"SYNC": [True, False], "EARLY": [True, False]}
    path = job(tmp_path, compiler=compiler, launches=launches, parameters=parameters)
    races = {"SYNC": False, "EARLY": True}
    tune(service, path).expect(lambda c: "wrong_result" if c == races else "ok", 4)


@both_compilers
def test_shared_bytes_from_the_source_a_table_and_an_empty_struct(service, tmp_path, compiler):
    path = job(
        tmp_path,
        FACTOR,
        {"name": "tag", "type": "struct", "fields": []},
        {"name": "ys", "type": "pointers", "of": "y", "count": "N / 256", "stride": 256},
        compiler=compiler,
        kernel="through_shared<ROWS>",
        args=["tag", "ys", "x"],
        shared_bytes={"source": "sizeof(Tile<ROWS>)"},
        parameters={"ROWS": [1, 60, 1000]},
        **GRID,
    )
    tune(service, path).expect(lambda c: "ok" if c["ROWS"] < 1000 else "over_limit", 3)


@pytest.mark.parametrize(
    "keys",
    [
        {
            "kernel": "gather",
            "args": ["y", "sums", "step"],
            "layout": {"kernel": "spread", "args": ["sums", "x", "step"], **GRID},
            "reference": {"launcher": "launch_plain", "args": ["y", "x", "n"]},
            **GRID,
        },
        {
            "launcher": "launch_gather",
            "args": ["y", "sums", "step", "n"],
            "layout": {"launcher": "launch_spread", "args": ["sums", "x", "step", "n"]},
        },
    ],
    ids=["kernel", "launcher"],
)
def test_a_layout_step_prepares_the_input_for_each_config(service, tmp_path, keys):
    path = job(tmp_path, FACTOR, STEP, sums="N * STEP", parameters={"STEP": [1, 3]}, **keys)
    tune(service, path).expect(lambda _: "ok", 2)


COOPERATIVE = """
import torch, triton, triton.language as tl

@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 64), 1.5)

def make(config, problem):
    out = torch.empty(64, device="cuda")

    def call():
        fill[(config["BLOCKS"],)](out, launch_cooperative_grid=True)
        return out

    return call
"""


@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
def test_a_cooperative_grid_too_large_for_triton_is_over_the_limit(service, tmp_path):
    spec = {"source": "c.py", "kernel": "make", "interpreter": sys.executable}
    path = write_job(tmp_path, {**spec, "parameters": {"BLOCKS": [8, 100000]}}, COOPERATIVE)
    tune(service, path).expect(lambda c: "ok" if c["BLOCKS"] == 8 else "over_limit", 2)
