"""Repros of nvcc files, launchers, layout steps and tables, against the stand-in driver."""

import json
import os
import signal

import pytest

from support.jobs import scale_job, write_job
from support.launchers import STREAM, WAY, N, X, Y, launcher_job
from support.repros import build, loader_settings, make_repro, run
from support.stand_in_driver import StandIn, needs_stand_in
from support.toolkit import needs_toolkit

COOPERATIVE, PROGRAMMATIC = 2, 6


@pytest.fixture
def driver():
    with StandIn() as stand_in:
        stand_in.env.update(loader_settings())
        yield stand_in


ORDINARY = """\
#include <cstdlib>
#include <cutlass/cutlass.h>
#include <far.h>
#define TEXT(...) #__VA_ARGS__
#define QUOTED(...) TEXT(__VA_ARGS__)
static_assert(sizeof QUOTED(SUM) == sizeof "$((20+22))" && FAR + CUTLASS_STANDS_IN == 3, "");
struct Tag {};
template <int ROWS> struct Tile { float values[ROWS][256]; };
__global__ void spread(float *sums, const float *x) {}
template <int ROWS> __global__ void gather(Tag, float *const *ys, int block_size) {}
__global__ void last(float *y) {}
int main() { std::abort(); }
"""


@needs_stand_in
@needs_toolkit
def test_an_nvcc_file_is_launched_as_it_was_tuned(cli, driver, tmp_path):
    geometry = {"grid": 2, "block": "block_size"}
    job = {
        "source": "ordinary.cu",
        "compiler": "nvcc",
        "include_dirs": ["$(touch ran) 'dir'"],
        "options": ["-DSUM=$((20+22))", "--maxrregcount={R}", "-lmissing"],
        "problem": {"N": 256},
        "parameters": {"ROWS": [3], "block_size": [64], "R": [24, 40]},
        "arguments": [
            Y,
            X,
            {"name": "sums", "type": "f32", "count": "N", "role": "scratch"},
            {"name": "tag", "type": "struct", "fields": []},
            {"name": "ys", "type": "pointers", "of": "y", "count": 2, "stride": 128},
            {"name": "threads", "type": "i32", "value": "block_size"},
        ],
        "layout": {"kernel": "spread", "args": ["sums", "x"], **geometry},
        "launches": [
            {
                "kernel": "gather<ROWS>",
                "args": ["tag", "ys", "threads"],
                "shared_bytes": {"source": "sizeof(Tile<ROWS>)"},
                "cooperative": True,
                **geometry,
            },
            {"kernel": "last", "args": ["y"], "programmatic": True, **geometry},
        ],
        "reference": "none",
    }
    files = {
        "$(touch ran) 'dir'/far.h": "#define FAR 1\n",
        "a site/cutlass_library/__init__.py": "",
        "a site/cutlass_library/source/include/cutlass/cutlass.h": "#define CUTLASS_STANDS_IN 2\n",
    }
    path, folder = write_job(tmp_path, job, ORDINARY, files), tmp_path / "repro"
    config = "ROWS=3,block_size=64,R=40"
    cli.run("repro", path, "--config", config, "-o", folder, "--socket", "none", env=driver.env)
    build(folder, PYTHONPATH=str(tmp_path / "a site"))
    assert "repro: ok" in run(folder, 0, driver.env)
    launches = [(each["kernel"], each["shared_bytes"]) for each in driver.events("launch")]
    assert launches[:3] == [
        ("_Z6spreadPfPKf", 0),
        ("_Z6gatherILi3EEv3TagPKPfi", 3072),
        ("_Z4lastPf", 0),
    ]
    assert [each["id"] for each in driver.events("attribute")][:2] == [COOPERATIVE, PROGRAMMATIC]
    assert b"-maxrregcount 40" in (folder / "candidate.cubin").read_bytes()
    assert not list(folder.rglob("ran"))


LAUNCHERS = """
enum class Status { good, refused = 7 };
struct Tag {};
static float *kept;

void keep(Tag, float *const *ys, const float *, int, int, cudaStream_t)
{
    assert(!kept);
    kept = ys[1];
}

void spread(float *y, float *sums, const float *x, int n)
{
    twice(sums, x, n);
    twice(y, x, n);
}

template <int HALVES>
Status run(Tag, float *const *ys, const float *sums, int n, int way, cudaStream_t stream)
{
    assert(stream && kept == ys[0] + n / HALVES && way == 5 && fopen(getenv("TABLE"), "r"));
    way = atoi(getenv("FAILURE"));
    for (int i = 0; way != 1 && i < n; i++)
        ys[i / (n / HALVES)][i % (n / HALVES)] = sums[i];
    work(0.01, way == 2 ? 716 : 0);
    if (way >= 3 && way <= 5)
        pending = cudaErrorInvalidConfiguration;
    if ((way == 4 && cudaGetLastError()) || way == 6)
        exit(0);
    assert(way != 5 || !cudaGetLastError());
    if (way == 7)
        throw std::runtime_error("no tile fits");
    for (volatile int forever = way == 8; forever;) {
    }
    if (way == 10)
        ys[0][n] = 1;
    if (way == 11)
        *(volatile int *)(long)n = 0;
    return way == 9 ? Status::refused : Status::good;
}

static int opened;
void open_library() { opened++; }

void library(float *y, const float *x, int n)
{
    assert(opened == 1);
    twice(y, x, n);
}

void in_no_library();
int main() { in_no_library(); }
"""
ENDINGS = [
    "ok: no fault, and the outputs match",
    "wrong_result: y[0] is unwritten",
    "misaligned_address",
    "over_limit: run<HALVES>: CUDA error 9 (invalid configuration argument)",
    "over_limit: run<HALVES>: CUDA error 9",
    "over_limit: run<HALVES>: CUDA error 9",
    "crash: run<HALVES> called exit",
    "crash: run<HALVES> threw an exception: no tile fits",
    "timeout",
    "launch_failure: run<HALVES> returned the status 7",
    "out_of_bounds: write past the end of y, at y[256]",
    f"crash: signal {signal.SIGSEGV:d}",
]


@needs_stand_in
@needs_toolkit
def test_a_launcher_ends_as_it_would_in_a_tuning(daemon, driver, tmp_path):
    (tmp_path / "table.txt").touch()
    path = launcher_job(
        tmp_path,
        LAUNCHERS,
        [],
        launcher="run<HALVES>",
        setup="keep",
        args=["tag", "ys", "sums", "n", "way", "stream"],
        layout={"launcher": "spread", "args": ["y", "sums", "x", "n"]},
        parameters={"HALVES": [2], "WAY": [5]},
        arguments=[
            *(Y, X, N, WAY, STREAM),
            {"name": "sums", "type": "f32", "count": "N", "role": "scratch"},
            {"name": "tag", "type": "struct", "fields": []},
            {"name": "ys", "type": "pointers", "of": "y", "count": 2, "stride": 128},
        ],
        files=["table.txt"],
        environment={"TABLE": "table.txt"},
        reference={"launcher": "library", "setup": "open_library", "args": ["y", "x", "n"]},
        timeouts={"run_seconds": 1},
    )
    folder = make_repro(daemon.cli, path, "HALVES=2,WAY=5")
    for way, ending in enumerate(ENDINGS):
        printed = run(folder, int(way > 0), {**driver.env, "FAILURE": str(way)})
        assert f"repro: {ending}" in printed


BOTH = """
template <int Count> __global__ void kernel(float *y, const float *x, int n)
{
#pragma unroll STEPS
    for (int i = 0; i < n; i++)
        y[i] = x[i];
}
void library(float *y, const float *x, int n) { twice(y, x, n); }
"""


@needs_stand_in
@needs_toolkit
def test_a_launcher_is_the_reference_of_an_nvrtc_kernel(daemon, driver, tmp_path):
    spec = json.loads(launcher_job(tmp_path, BOTH, []).read_text())
    del spec["launcher"]
    spec.update(kernel="kernel<UNROLL>", grid=1, block=1, arguments=[Y, X, N])
    spec.update(parameters={"UNROLL": [2], "STEPS": [4]}, reference={"launcher": "library"})
    (tmp_path / "job.json").write_text(json.dumps(spec))
    folder = make_repro(daemon.cli, tmp_path / "job.json", "UNROLL=2,STEPS=4")
    assert "repro: wrong_result: y[0] is" in run(folder, 1, driver.env)
    assert driver.events("launch")[0]["kernel"] == "_Z6kernelILi2EEvPfPKfi"


SANITIZER = """\
#!/bin/sh
test -x repro -a -f candidate.so -a ! -f reference.so || exit 9
echo "========= COMPUTE-SANITIZER"
"""


@needs_stand_in
@needs_toolkit
def test_the_sanitizer_gets_a_launcher_without_its_reference(daemon, tmp_path):
    source = "void run(float *, const float *, int, int) {}"
    path = launcher_job(tmp_path, source, [0, 1], default={"WAY": 0})
    tool = tmp_path / "compute-sanitizer"
    tool.write_text(SANITIZER)
    tool.chmod(0o755)
    with StandIn() as driver:
        environment = {**driver.env, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        found = daemon.cli.json("explain", path, "--sanitize", "--config", "WAY=1", env=environment)
    assert found["clean"]


LAID_OUT = """\
void spread(float *out, float *const *halves, const float *x, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = halves[i % 2][i / 2 * STEP] = 2 * x[i];
}
void scale(float *out, float *const *halves, int n)
{
    for (int i = SKIPPED; i < n; i++)
        out[i] = halves[i % 2][i / 2 * STEP];
}
"""


def test_a_c_job_has_its_layout_step_its_table_and_its_own_options(daemon, tmp_path):
    half = {"type": "f32", "count": "N * STEP", "role": "scratch"}
    job = scale_job(
        parameters={"STEP": [1, 4000], "SKIPPED": [0, 1], "LEVEL": [0, 1]},
        default={"STEP": 1, "SKIPPED": 0, "LEVEL": 0},
        options=["-O{LEVEL}"],
        args=["out", "halves", "n"],
        layout={"kernel": "spread", "args": ["out", "halves", "x", "n"]},
    )
    job["arguments"] += [
        {"name": "even", **half},
        {"name": "odd", **half},
        {"name": "halves", "type": "pointers", "of": ["even", "odd"]},
    ]
    source = "#if defined __OPTIMIZE__ != LEVEL\n#error another level\n#endif\n" + LAID_OUT
    path = write_job(tmp_path, job, source)
    assert "outputs match" in run(make_repro(daemon.cli, path, "STEP=4000,LEVEL=1"), 0)
    assert "out[0] is unwritten" in run(make_repro(daemon.cli, path, "SKIPPED=1"), 1)
