"""What a build, and the other commands, get from nvcc files, launchers and layout steps."""

import json
import re
import shutil
import subprocess

import pytest

from support.headers import compile_and_run
from support.jobs import SCALE_SOURCE, scale_job, write_job
from support.launchers import STREAM, WAY, N, X, Y, launcher_job
from support.programs import ISOTUNE, ROOT
from support.projects import run
from support.stand_in_driver import StandIn, needs_stand_in
from support.toolkit import HAS_TOOLKIT, needs_toolkit

DEFAULT = ["--lock", "absent", "--fallback", "default"]
HEADER = [*DEFAULT, "--header", "tuned.h"]

ORDINARY = """\
#include <cstdio>
#include "tuned.h"
template <int ROWS> struct Tile { float values[ROWS][PAD]; };
__global__ void spread(float *y, const float *x, int n, int block_size) {}
template <int ROWS> __global__ void scale(float *y, const float *x, int n, int block_size) {}
int main()
{
#ifndef ISOTUNE_TUNING
    std::printf("%zu %d %d %d", LAUNCH_SHARED_BYTES, SCALE_block_size, PAD, R);
#endif
}
"""


def ordinary_job(folder):
    config = {"ROWS": 3, "PAD": 8, "block_size": 64, "R": 40}
    job = {
        "name": "scale",
        "source": "scale.cu",
        "compiler": "nvcc",
        "kernel": "scale<ROWS>",
        "options": ["-O3", "--maxrregcount={R}"],
        "problem": {"N": 256},
        "parameters": {name: [value] for name, value in config.items()},
        "default": config,
        "grid": "N / block_size",
        "block": "block_size",
        "shared_bytes": {"source": "sizeof(Tile<ROWS>)"},
        "cooperative": "N > 256",
        "layout": {"kernel": "spread", "grid": 7, "block": 32},
        "arguments": [Y, X, N, {"name": "threads", "type": "i32", "value": "block_size"}],
    }
    return write_job(folder, job, ORDINARY)


def macros(folder):
    return dict(re.findall(r"^#define (\w+) (.+)", (folder / "tuned.h").read_text(), re.MULTILINE))


def test_a_layout_step_has_macros_of_its_own(cli, tmp_path):
    cli.run("best", ordinary_job(tmp_path), *HEADER)
    assert (
        macros(tmp_path).items()
        >= {
            "SCALE_LAUNCH_GRID_X": "4",
            "SCALE_LAUNCH_SHARED_BYTES": "(sizeof(Tile<SCALE_ROWS>))",
            "SCALE_LAUNCH_COOPERATIVE": "0",
            "SCALE_LAYOUT_ENABLED": "1",
            "SCALE_LAYOUT_GRID_X": "7",
            "SCALE_LAYOUT_SHARED_BYTES": "0",
        }.items()
    )
    assert compile_and_run(tmp_path, "puts(SCALE_COMPILE_OPTIONS);") == "--maxrregcount=40\n"


def test_a_sweeps_table_has_attributes_and_no_shared_bytes_that_it_cannot_know(cli, tmp_path):
    path = ordinary_job(tmp_path)
    cli.run("best", path, *HEADER, "--set", "N=256,512")
    body = """for (int n = 256; n <= 512; n *= 2)
        printf("%u %d %u,", scale_find(n)->launch[0].grid[0], scale_find(n)->launch[0].cooperative,
               scale_find(n)->layout.grid[0]);"""
    assert compile_and_run(tmp_path, body) == "4 0 7,8 1 7,"
    assert "shared_bytes" not in (tmp_path / "tuned.h").read_text()
    assert macros(tmp_path)["SCALE_1_LAUNCH_SHARED_BYTES"] == "(sizeof(Tile<SCALE_1_ROWS>))"
    refusal = cli.run("best", path, *DEFAULT, "--set", "N=1,2", "--options-file", "o", status=2)
    assert "--options-file holds one winner" in refusal.stderr


def test_a_launcher_has_no_geometry_and_no_cubin(cli, tmp_path):
    path = launcher_job(tmp_path, "", [1], name="run", default={"WAY": 1})
    cli.run("best", path, *HEADER)
    assert macros(tmp_path) == {"RUN_WAY": "1", "RUN_PROBLEM_N": "256"}
    cli.run("best", path, *HEADER, "--set", "N=1,2")
    assert "launch" not in (tmp_path / "tuned.h").read_text()
    assert compile_and_run(tmp_path, 'printf("%lld", run_pick(5)->config.WAY);') == "1"
    assert "has a launcher" in cli.run("tune", path, "--cubin", "k.cubin", status=2).stderr


def test_a_library_that_would_not_be_sent_is_named(cli, tmp_path):
    path = launcher_job(tmp_path, "", [1], default={"WAY": 1}, options=["-Llib", "-L/opt/lib"])
    warnings = cli.run("best", path, *DEFAULT).stderr
    assert "libraries behind -Llib are not sent" in warnings and "/opt/lib" not in warnings


def test_a_header_is_guessed_among_many_of_a_library(daemon, tmp_path):
    library = "".join(f'#include "cutlass/{index}.h"\n' for index in range(20))
    source = f'#ifdef ELSEWHERE\n{library}#endif\n#include "tuned.h"\n{SCALE_SOURCE}'
    path = write_job(tmp_path, scale_job(parameters={"WORK": [1]}, default=None), source)
    daemon.cli.run("tune", path, "--header", "out/tuned.h")
    assert daemon.cli.json("best", path)["best"]["config"] == {"WORK": 1}


def test_the_c_compiler_reads_the_options_file(cli, tmp_path):
    parameters = {"WORK": [2], "OPTION": ['-DNOTE="it\'s a \\\\"'], "NONE": [""]}
    default = {name: values[0] for name, values in parameters.items()}
    job = scale_job(parameters=parameters, default=default, options=["{OPTION}", "{NONE}", "-g"])
    cli.run("best", write_job(tmp_path, job), *DEFAULT, "--options-file", "tuned")
    command = ["cc", "@tuned", "-E", "-P", "-"]
    printed = subprocess.check_output(command, input="NOTE", text=True, cwd=tmp_path)
    assert printed.strip() == '"it\'s a \\\\"'


@needs_toolkit
def test_a_cubin_tells_the_header_its_shared_bytes(cli, tmp_path):
    answer = cli.json("best", ordinary_job(tmp_path), *HEADER, "--cubin", "k.cubin")
    assert [each["name"] for each in answer["kernels"]] == [
        "_Z6spreadPfPKfii",
        "_Z5scaleILi3EEvPfPKfii",
    ]
    assert b"-maxrregcount 40" in (tmp_path / "k.cubin").read_bytes()
    assert macros(tmp_path)["SCALE_LAUNCH_SHARED_BYTES"] == "96"


CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(scale NONE)
add_executable(isotune::isotune IMPORTED)
set_target_properties(isotune::isotune PROPERTIES IMPORTED_LOCATION "${PROGRAM}")
include("${GLUE}")
isotune_add_kernel(tuned JOB scale.json NO_PREFIX OPTIONS_FILE tuned.options LOCK absent)
"""


@needs_toolkit
@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_a_bare_header_spares_the_names_that_an_nvcc_file_has_taken(cli, tmp_path):
    ordinary_job(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE)
    variables = {
        "PROGRAM": ISOTUNE,
        "GLUE": ROOT / "client/cmake/isotuneConfig.cmake",
        "ISOTUNE_MODE": "lock",
        "ISOTUNE_FLAGS": "--fallback default",
    }
    words = [f"-D{name}={value}" for name, value in variables.items()]
    run("cmake", "-B", "out", *words, cwd=tmp_path)
    run("cmake", "--build", "out", cwd=tmp_path, env=cli.environment)
    assert (tmp_path / "out/tuned.options").read_text() == "--maxrregcount=40\n"
    options = ["--options-file", "out/tuned.options", "-Iout/isotune/tuned"]
    run("nvcc", *options, "scale.cu", cwd=tmp_path)
    assert run(tmp_path / "a.out") == "96 64 8 40"


RUN = """
#include "step.h"
template <int TILE> void run(float *y, const float *x, int n, int way, cudaStream_t)
{
    twice(y, x, n);
    work(STEP_MS * TILE * (1 + way), way == 2 ? 716 : 0);
}
void library(float *y, const float *x, int n) { twice(y, x, n); work(0.2); }
"""


@needs_stand_in
@needs_toolkit
def test_every_command_takes_a_launcher(make_daemon, tmp_path):
    (tmp_path / "step.h").write_text("#define STEP_MS 0.1\n")
    path = launcher_job(
        tmp_path,
        RUN,
        [],
        launcher="run<TILE>",
        parameters={"TILE": [1, 2], "WAY": [0, 1, 2]},
        arguments=[Y, X, N, WAY, STREAM],
        reference={"launcher": "library", "args": ["y", "x", "n"]},
    )
    winner = {"TILE": 1, "WAY": 0}
    with StandIn() as driver:
        cli = make_daemon(env=driver.env).cli
        tuned = cli.run("tune", path, "--lock", "lock", "--stamp", "stamp", "--depfile", "deps")
        assert tuned.stderr.count("warning") == 0
        assert f"{tmp_path}/step.h" in (tmp_path / "deps").read_text()
        for source in ([], ["--lock", "lock"]):
            assert cli.json("best", path, *source)["best"]["config"] == winner
            nearest = cli.json("best", path, *source, "--nearest", "--set", "N=512")
            assert nearest["best"]["config"] == winner
        assert cli.json("verify", path, "--lock", "lock")["passed"]
        assert cli.json("verify", path, "--at", "N=100")["passed"]
        explanation = cli.json("explain", path)
        (group,) = explanation["groups"]
        assert (group["outcome"], group["exact"]) == ("misaligned_address", True)
        assert explanation["inert"] == []
        cache = json.loads(cli.run("results", path, "--format", "kt-cache").stdout)
        assert (cache["kernel_name"], len(cache["cache"])) == ("run<TILE>", 6)
        assert len(json.loads(cli.run("results", path, "--format", "t4").stdout)["results"]) == 6
        assert "misaligned_address" in cli.run("results", path, "--format", "html").stdout
        assert "the reference launcher compiles" in cli.run("check", path).stdout
    (tmp_path / "step.h").write_text("#define STEP_MS 0.2\n")
    assert "stale" in cli.run("best", path, "--lock", "lock", status=4).stderr


def test_doctor_counts_nvcc_as_optional(daemon):
    def check(**environment):
        report = daemon.cli.json("doctor", env=environment)
        assert report["healthy"]
        return next(each for each in report["checks"] if each["name"] == "nvcc")

    assert check()["status"] == ("ok" if HAS_TOOLKIT else "warning")
    assert check(CUDACXX="/no/nvcc")["status"] == "warning"
