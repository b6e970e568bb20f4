"""The checks and the timing of Python jobs and captured calls that only a real GPU can show."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpu.tuning import SMALL, tune
from support.daemon import Daemon
from support.jobs import write_job
from support.programs import BUILD

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "triton"))), reason="needs torch and Triton"
)

CHECKED = {
    "honest": ("ok", ""),
    "workspace": ("ok", ""),
    "past": ("out_of_bounds", "write past the end of result[0], at result[0][1048576]"),
    "before": ("out_of_bounds", "write before the start of cache, at cache[-1]"),
    "skips": ("wrong_result", "cache[0] is 0, expected"),
    "ruins": ("wrong_result", "x was written"),
    "replays": ("wrong_result", "it repeats its answer to the first inputs"),
    "leftovers": ("wrong_result", " is nan, expected"),
}
STRANGER = """
import torch
x = torch.randn(4096, 4096, device="cuda")
print(flush=True)
while True:
    (x @ x).sum().item()
"""
CAPTURED = """
import isotune, torch, triton, triton.language as tl, warnings
warnings.filterwarnings("error", ".*second set")
@isotune.autotune([triton.Config({"SHIFT": shift}) for shift in (0, 1, -4096)], key=[])
@triton.jit
def captured(out, x, SHIFT: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.log(tl.load(x + i)))
    tl.store(out + i + SHIFT, 0.0, i + SHIFT >= 1 << 22)
x = torch.rand(1 << 22, device="cuda") + 0.1
captured[(4096,)](torch.empty_like(x), x)
"""


def job(folder: Path, function: str, *cases: str) -> Path:
    spec = {
        "name": function,
        "source": "checks.py",
        "kernel": function,
        "interpreter": sys.executable,
        "parameters": {"CASE": cases},
        "default": {"CASE": cases[0]},
    }
    return write_job(folder, spec, (SMALL / "triton_checks.py").read_text())


@pytest.mark.quick
def test_guards_side_effects_replays_and_shared_memory(service: Daemon, tmp_path: Path) -> None:
    tuned = tune(service, job(tmp_path, "checked", *CHECKED))
    tuned.expect(lambda config: CHECKED[config["CASE"]][0], len(CHECKED))
    for case, (_, words) in CHECKED.items():
        assert words in tuned.candidate(CASE=case).get("detail", "")
    assert not [warning for warning in tuned.answer["warnings"] if "second set" in warning]


def test_no_cache_hint_and_no_stream_gains_time(service: Daemon, tmp_path: Path) -> None:
    cases = ("plain", "evict_last", "joined", "unjoined", "graph")
    tuned = tune(service, job(tmp_path, "timed", *cases))
    tuned.expect(lambda _: "ok", len(cases))
    times = {case: tuned.candidate(CASE=case)["time_ms"] for case in cases}
    assert times["evict_last"] > 0.9 * times["plain"]
    assert times["unjoined"] > 0.75 * times["joined"] > 2 * times["plain"]
    assert "another program" not in str(tuned.answer["warnings"])


def test_a_reference_that_reads_poison_is_refused(service: Daemon, tmp_path: Path) -> None:
    done = service.cli.run("tune", job(tmp_path, "accumulating", "only"), status=None, timeout=90)
    assert done.returncode != 0 and "never initialised" in done.stderr


def test_a_captured_call_has_guards_and_a_second_set(service: Daemon, tmp_path: Path) -> None:
    (tmp_path / "program.py").write_text(CAPTURED)
    variables = {
        "ISOTUNE_SOCKET": str(service.socket),
        "ISOTUNE_STRICT": "1",
        "PYTHONPATH": f"{BUILD}/share/isotune/python:{os.getenv('PYTHONPATH', '')}",
    }
    command = [sys.executable, tmp_path / "program.py"]
    subprocess.run(command, env={**os.environ, **variables}, check=True, timeout=90)
    candidates = service.call("results", name="captured")["candidates"]
    details = {each["config"]["SHIFT"]: each.get("detail") for each in candidates}
    assert details == {0: None, 1: "write past the end of out, at out[4194304]", -4096: None}


def test_a_stranger_makes_the_answer_suspect(service: Daemon, tmp_path: Path) -> None:
    with subprocess.Popen([sys.executable, "-c", STRANGER], stdout=subprocess.PIPE) as stranger:
        try:
            assert stranger.stdout and stranger.stdout.readline()
            tuned = tune(service, job(tmp_path, "timed", "plain", "evict_last"))
        finally:
            stranger.kill()
    assert tuned.answer["suspect"] and "another program" in str(tuned.answer["warnings"])
