"""Repros of C jobs are built and run, and must end as the tuning did."""

import struct
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.jobs import scale_job, write_job
from support.repros import build, make_repro, run

FAULTS = """\
#include <stdlib.h>
enum { good, overrun, far_overrun, input_written, wild, aborts, exits, hang,
       wrong, unwritten, stale };
void scale(float *out, float *x, int n)
{
    static int calls;
    for (int i = CASE == unwritten; i < n; i++)
        out[i] = 2 * x[i] + (CASE == wrong && i == 7) + (CASE == stale && calls);
    calls++;
    if (CASE == overrun) out[-1] = 0;
    if (CASE == far_overrun) out[n + 5000] = 0;
    if (CASE == input_written) x[3] = 0;
    if (CASE == wild) *(volatile int *)(long)n = 0;
    if (CASE == aborts) abort();
    if (CASE == exits) exit(0);
    while (CASE == hang) ;
}
"""
ENDINGS = {
    "overrun": "out_of_bounds: read or write before the start of out, at out[-1]",
    "far_overrun": "out_of_bounds: read or write past the end of out, at out[6024]",
    "input_written": "out_of_bounds: write into the input x, at x[3]",
    "wild": "crash: signal 11",
    "aborts": "crash: signal 6",
    "exits": "crash: the function called exit",
    "hang": "timeout",
    "wrong": "wrong_result: out[7] is",
    "unwritten": "wrong_result: out[0] is unwritten",
    "stale": "wrong_result",
}


def faults_job(folder: Path) -> Path:
    job = scale_job(
        parameters={"CASE": ["good", *ENDINGS]},
        default={"CASE": "good"},
        timeouts={"run_seconds": 2},
    )
    return write_job(folder, job, FAULTS)


def test_each_fault_is_the_one_that_tuning_saw(daemon: Daemon, tmp_path: Path) -> None:
    job = faults_job(tmp_path)
    daemon.cli.run("tune", job)
    folder = tmp_path / "a repro"
    for case, ending in ENDINGS.items():
        written = daemon.cli.json("repro", job, "--config", f"CASE={case}", "-o", folder)
        build(folder)
        assert f"repro: {ending}" in run(folder, status=1)
        assert ending.startswith(written["outcome"])
        assert written["outcome"] in (folder / "README.md").read_text()
    assert "outputs match" in run(make_repro(daemon.cli, job, "CASE=good"), status=0)
    assert daemon.cli.json("repro", job, "-o", folder)["outcome"] != "ok"


KINDS = """\
#include <stdint.h>
#include "nested.h"
struct affine { int8_t shift; const int16_t *steps; double scale; };
float table[4];
static void first(float *sums, const float *x, struct affine a, const struct affine *b, uint64_t n)
{
    for (uint64_t i = 0; i < n; i++)
        sums[i] += x[i] * a.scale + b->shift + a.steps[i] + table[i % 4] + (uintptr_t)x % 256;
}
void second(float *out, const float *sums, uint64_t n)
{
    for (uint64_t i = 0; i < n; i++)
        out[i] = out[i] + sums[i] + NESTED + sizeof NOTE + SLIP;
}
"""


def test_every_kind_of_argument_arrives(daemon: Daemon, tmp_path: Path) -> None:
    fields = [
        {"name": "shift", "type": "i8", "value": -3},
        {"name": "steps", "type": "pointer", "of": "steps"},
        {"name": "scale", "type": "f64", "value": 1.5},
    ]
    note = "a $b #c 'd'"
    job = scale_job(
        kernel=None,
        default=None,
        parameters={"SLIP": [0, 1]},
        include_dirs=["with space"],
        options=[f'-DNOTE="{note}"'],
        launches=[
            {"kernel": "first", "args": ["sums", "x", "a", "b", "n"]},
            {"kernel": "second", "args": ["out", "sums", "n"]},
        ],
        arguments=[
            {"name": "out", "type": "f32", "count": 8, "role": "inout", "fill": {"expr": "i * i"}},
            {"name": "sums", "type": "f32", "count": "8 + SLIP", "role": "scratch", "fill": 2},
            {"name": "x", "type": "f32", "count": 8, "offset": 3, "fill": {"expr": "i"}},
            {"name": "steps", "type": "i16", "count": 8, "fill": {"file": "steps.raw"}},
            {
                "name": "table",
                "type": "f32",
                "count": 4,
                "fill": {"expr": "i / 2"},
                "symbol": "table",
            },
            {"name": "a", "type": "struct", "fields": fields},
            {"name": "b", "type": "struct", "fields": fields},
            {"name": "n", "type": "u64", "value": 8},
        ],
        reference={"files": {"out": "expected.raw"}},
    )
    expected = [
        i * i + 2 + 1.5 * i - 3 + 10 * i + i % 4 / 2 + 12 + 5 + len(note) + 1 for i in range(8)
    ]
    files: dict[str, str | bytes] = {
        "with space/nested.h": "#define NESTED 5\n",
        "steps.raw": struct.pack("8h", *range(0, 80, 10)),
        "expected.raw": struct.pack("8f", *expected),
    }
    path = write_job(tmp_path, job, KINDS, files)
    assert "outputs match" in run(make_repro(daemon.cli, path, "SLIP=0"), status=0)
    assert "8 of 8 elements differ" in run(make_repro(daemon.cli, path, "SLIP=1"), status=1)


@pytest.mark.parametrize("fill", ["normal", {"uniform": [-3, 9]}])
def test_random_inputs_are_those_of_the_tuning(
    daemon: Daemon, tmp_path: Path, fill: object
) -> None:
    job = scale_job(parameters={"CASE": ["good", "wrong"]}, default=None)
    job["arguments"][1]["fill"] = fill
    path = write_job(tmp_path, job, FAULTS)
    daemon.cli.run("tune", path)
    records = daemon.cli.json("results", path)["candidates"]
    (detail,) = [record["detail"] for record in records if record["outcome"] != "ok"]
    ending = run(make_repro(daemon.cli, path, "CASE=wrong"), status=1)
    assert ending.split(" is ")[1].split(",")[0] in detail


def test_a_folder_of_other_files_is_left_alone(daemon: Daemon, tmp_path: Path) -> None:
    job = faults_job(tmp_path)
    words = ("repro", job, "--config", "CASE=good")
    assert "holds other files" in daemon.cli.run(*words, "-o", tmp_path, status=2).stderr
    assert not (tmp_path / "Makefile").exists()
    assert "-o DIR" in daemon.cli.run(*words, status=2).stderr
    assert "--config" in daemon.cli.run("repro", job, "--config", "CASE=no", status=2).stderr


def test_a_command_job_is_told_what_to_run(daemon: Daemon, tmp_path: Path) -> None:
    job = {
        "name": "echo",
        "language": "command",
        "gpu": False,
        "parameters": {"WORD": ["it's"]},
        "command": ["echo", "{WORD} here"],
    }
    words = ("repro", write_job(tmp_path, job), "--config", "WORD=it's", "-o", "out")
    script = daemon.cli.run(*words, status=2).stderr.split("\n", 1)[1] + "printenv ISOTUNE_CONFIG"
    printed = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    assert printed.stdout == 'it\'s here\n{"WORD":"it\'s"}\n'


def test_the_advice_for_a_command_has_its_problem_and_runs_in_its_folder(daemon, tmp_path):
    job = {
        "name": "show",
        "files": ["../above"],
        "problem": {"N": 4},
        "parameters": {"A": [1]},
        "command": ["sh", "-c", "cat ../above; printenv ISOTUNE_PROBLEM"],
    }
    path = write_job(tmp_path / "inner", job, files={"../above": "text "})
    advice = daemon.cli.run("repro", path, "--config", "A=1", "--set", "N=8", status=2).stderr
    script = advice.split("\n", 1)[1]
    assert subprocess.check_output(["sh", "-c", script], cwd=path.parent) == b'text {"N":8}\n'


def test_the_advice_for_a_python_job_has_its_problem(cli, tmp_path):
    job = {"source": "k.py", "kernel": "make", "problem": {"N": 4}, "parameters": {"A": [None]}}
    source = "import json\ndef make(config, problem): return lambda: print(config, problem)\n"
    words = ("repro", write_job(tmp_path, job, source), "--config", "A=null", "--socket", "none")
    script = source + textwrap.dedent(cli.run(*words, status=2).stderr.split("\n", 1)[1])
    assert subprocess.check_output([sys.executable, "-c", script]) == b"{'A': None} {'N': 4}\n"
