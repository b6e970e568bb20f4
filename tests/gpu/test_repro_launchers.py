"""Repros of nvcc files and launchers, with the real CUDA runtime."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu import test_launchers as launchers
from gpu import test_needs as needs
from gpu.tuning import SHIPPED, SMALL
from support.repros import build, run

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

MATCHES = "ok: no fault, and the outputs match"


def expect(service, tmp_path, cases):
    """Each case is a job, a config and how its repro must end. They are built side by side."""
    folders = [tmp_path / f"repro-{index}" for index in range(len(cases))]
    for folder, (job, config, _) in zip(folders, cases, strict=True):
        service.cli.run("repro", job, "--config", config, "-o", folder)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(build, folders))
    for folder, (_, config, ending) in zip(folders, cases, strict=True):
        assert f"repro: {ending}" in run(folder, int(ending != MATCHES), os.environ), config


def subfolder(tmp_path, name):
    (tmp_path / name).mkdir()
    return tmp_path / name


def failing_job(folder):
    reference = {"launcher": "on_default", "args": ["y", "x", "n", "way"]}
    keys = {"launcher": "failing", "setup": "open_streams", "reference": reference}
    return launchers.job(folder, list(range(14)), **keys)


def test_a_launcher_ends_as_its_config_did(service, tmp_path):
    failing = failing_job(tmp_path)
    keeping = launchers.job(subfolder(tmp_path, "keep"), [0], launcher="use_kept", setup="keep")
    cases = [
        (failing, "WAY=0", MATCHES),
        (failing, "WAY=2", "over_limit"),
        (failing, "WAY=5", "misaligned_address"),
        (failing, "WAY=6", "out_of_bounds"),
        (failing, "WAY=8", "crash: failing threw an exception: no tile fits"),
        (keeping, "WAY=0", MATCHES),
        (SHIPPED / "sgemv/job.json", "VEC=4,ROWS=2,THREADS=128,SLICES=4", MATCHES),
    ]
    expect(service, tmp_path, cases)


def test_attributes_tables_and_layouts_reach_the_gpu(service, tmp_path):
    cooperative = needs.job(
        subfolder(tmp_path, "cooperative"),
        compiler="nvcc",
        kernel="across_grid",
        cooperative=True,
        grid="BLOCKS",
        block=256,
        options=["--maxrregcount={R}"],
        parameters={"BLOCKS": [8, 100000], "R": [32]},
    )
    shared = needs.job(
        subfolder(tmp_path, "shared"),
        needs.FACTOR,
        {"name": "tag", "type": "struct", "fields": []},
        {"name": "ys", "type": "pointers", "of": "y", "count": "N / 256", "stride": 256},
        kernel="through_shared<ROWS>",
        args=["tag", "ys", "x"],
        shared_bytes={"source": "sizeof(Tile<ROWS>)"},
        parameters={"ROWS": [60]},
        **needs.GRID,
    )
    laid_out = needs.job(
        subfolder(tmp_path, "layout"),
        needs.FACTOR,
        needs.STEP,
        sums="N * STEP",
        parameters={"STEP": [1, 3]},
        launcher="launch_gather",
        args=["y", "sums", "step", "n"],
        layout={"launcher": "launch_spread", "args": ["sums", "x", "step", "n"]},
    )
    mixed = needs.job(
        subfolder(tmp_path, "mixed"),
        needs.FACTOR,
        needs.STEP,
        sums="N * STEP",
        parameters={"STEP": [1, 3]},
        kernel="gather",
        args=["y", "sums", "step"],
        layout={"kernel": "spread", "args": ["sums", "x", "step"], **needs.GRID},
        reference={"launcher": "launch_plain", "args": ["y", "x", "n"]},
        **needs.GRID,
    )
    cases = [
        (cooperative, "BLOCKS=8,R=32", MATCHES),
        (cooperative, "BLOCKS=100000,R=32", "over_limit"),
        (shared, "ROWS=60", MATCHES),
        (laid_out, "STEP=3", MATCHES),
        (mixed, "STEP=3", MATCHES),
    ]
    expect(service, tmp_path, cases)


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
def test_the_sanitizer_shows_the_line_of_a_launchers_kernel(service, tmp_path):
    lines = (SMALL / "launchers.cu").read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if "y[i] = 2 * x[i]" in line]
    found = service.cli.json("explain", failing_job(tmp_path), "--sanitize", "--config", "WAY=4")
    assert (found.get("file"), found.get("line")) == (str(tmp_path / "launchers.cu"), number), found
