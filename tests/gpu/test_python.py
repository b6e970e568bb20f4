"""Python jobs on a GPU.

tests/bench/triton_autotune.py has the comparison of speed.
"""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from gpu.tuning import SHIPPED, SMALL, Tuned, report, variant
from support.daemon import Daemon
from support.jobs import write_job
from support.programs import ROOT

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "triton"))), reason="needs torch and Triton"
)

FAULTS = {"misaligned_address", "illegal_instruction", "illegal_address", "launch_failure"}
CASES = {
    "fresh": "ok",
    "kept": "ok",
    "in_place": "wrong_result",
    "waits": "ok",
    "fresh_half": "wrong_result",
    "kept_half": "wrong_result",
    "too_large": "out_of_memory",
    "bad_index": "device_assert",
}
CUPY_CASES = {
    "fresh": "ok",
    "in_place": "wrong_result",
    "half": "wrong_result",
    "misaligned": "misaligned_address",
    "refused": "compile_error",
    "too_large": "out_of_memory",
}
ADD = """\
import torch, triton, triton.language as tl
@triton.jit
def add_kernel(out, x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)
def add(x, y, **config):
    out = torch.empty_like(x)
    add_kernel[(triton.cdiv(len(x), config["BLOCK"]),)](out, x, y, len(x), **config)
    return out
"""

Finished = Callable[[str], "subprocess.CompletedProcess[str]"]


def write_jobs(folder: Path) -> dict[str, Path]:
    common = {"interpreter": sys.executable, "kernel": "make"}
    narrowed = {"SPLITS": [1, 3], "BLOCK_M": [1], "BLOCK_N": [16, 1024], "num_warps": [4]}
    cases = {"parameters": {"CASE": list(CASES)}, "default": {"CASE": "fresh"}, **common}
    jsd, helion = SHIPPED / "triton_jsd" / "job.json", SHIPPED / "helion_rms_norm" / "job.json"
    function, spec, _ = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    jobs = {
        "manual": write_job(folder, {**json.loads(spec), **common}, ADD + function),
        "jsd": variant(jsd, folder, parameters=narrowed, default={"BLOCK_N": 1024}, **common),
        "cases": write_job(
            folder,
            {"name": "cases", "source": "cases.py", **cases},
            (SMALL / "torch_cases.py").read_text(),
        ),
    }
    if importlib.util.find_spec("cupy"):
        named = {"name": "cupy", "source": "arrays.py", "parameters": {"CASE": list(CUPY_CASES)}}
        jobs["cupy"] = write_job(folder, {**cases, **named}, (SMALL / "cupy_cases.py").read_text())
    if importlib.util.find_spec("helion"):
        few = {"block_sizes": [[1, 4096, 4096], [16, 128, 256]], "num_warps": [4]}
        jobs["helion"] = variant(helion, folder, parameters=few, **common)
    return jobs


@pytest.fixture(scope="module")
def finished(shared_daemon: Daemon, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Finished]:
    """finished(NAME) runs that job, or "autotune" on the space of "jsd"."""
    folder = tmp_path_factory.mktemp("python")
    jobs = write_jobs(folder)
    started: dict[str, subprocess.Popen[str]] = {}

    def start(name: str) -> "subprocess.Popen[str]":
        if name in jobs:
            return shared_daemon.cli.start("tune", jobs[name], "--json")
        return subprocess.Popen(
            [sys.executable, jobs["jsd"].with_name("autotune.py"), jobs["jsd"]],
            env={**os.environ, "TRITON_CACHE_DIR": str(folder / "triton")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def wait(name: str) -> "subprocess.CompletedProcess[str]":
        started[name] = start(name)
        out, err = started[name].communicate(timeout=90)
        print(f"{name} ended with status {started[name].returncode}:\n{err[-3000:]}")
        if name in jobs:
            logs = shared_daemon.cli.run("results", jobs[name], "--format", "json", status=None)
            print_logs(logs.stdout)
        return subprocess.CompletedProcess(name, started[name].returncode, out, err)

    yield wait
    for process in started.values():
        process.kill()
        process.wait()
    print(shared_daemon.log[-3000:])
    shutil.rmtree(folder)


def print_logs(results: str) -> None:
    """One log for each way of failing that points at a bug."""
    candidates = json.loads(results or "{}").get("candidates", [])
    logs = {
        each.get("detail"): each.get("log", "")
        for each in candidates
        if each["outcome"] in ("crash", "compile_error")
    }
    for log in logs.values():
        print(log[-2000:])


def tuned(daemon: Daemon, finished: Finished, name: str) -> Tuned:
    done = finished(name)
    assert done.returncode == 0
    return report(daemon, done.stdout)


@pytest.mark.hopper
def test_isotune_finishes_where_autotune_dies(shared_daemon: Daemon, finished: Finished) -> None:
    autotune = finished("autotune")
    jsd = tuned(shared_daemon, finished, "jsd")
    assert autotune.returncode != 0 and not autotune.stdout
    assert "misaligned address" in autotune.stderr
    assert jsd.answer["complete"] and jsd.answer["reference"]["kind"] == "kernel"
    assert len(jsd.candidates) == 16
    assert jsd.candidate(**jsd.winner)["outcome"] == "ok"
    for each in jsd.candidates:
        config = each["config"]
        small_stages = config["BLOCK_N"] == 16 and config["num_stages"] == 3
        if config["SPLITS"] == 3 and config["LOADS"] == "pointer" and config["BLOCK_N"] == 1024:
            assert each["outcome"] == "misaligned_address", each
        elif config["SPLITS"] == 3 or (config["LOADS"] == "descriptor" and small_stages):
            assert each["outcome"] in FAULTS | {"ok"}, each
        else:
            assert each["outcome"] == "ok", each
    if jsd.answer["toolchain"]["triton"].startswith("3.6."):
        staged = jsd.candidate(LOADS="descriptor", SPLITS=1, BLOCK_N=16, num_stages=3)
        assert staged["outcome"] == "misaligned_address"


@pytest.mark.quick
def test_torch_callables_are_checked_and_filed(shared_daemon: Daemon, finished: Finished) -> None:
    cases = tuned(shared_daemon, finished, "cases")
    cases.expect(lambda config: CASES[config["CASE"]], len(CASES))
    assert cases.candidate(CASE="kept_half")["detail"].startswith(
        "result[524288] is nan, expected 0"
    )
    assert not [warning for warning in cases.answer["warnings"] if "the callable" in warning]


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs CuPy")
def test_cupy_callables_are_checked_and_filed(shared_daemon: Daemon, finished: Finished) -> None:
    cases = tuned(shared_daemon, finished, "cupy")
    cases.expect(lambda config: CUPY_CASES[config["CASE"]], len(CUPY_CASES))


@pytest.mark.quick
def test_the_manuals_example(shared_daemon: Daemon, finished: Finished) -> None:
    tuned(shared_daemon, finished, "manual").expect(lambda _: "ok", 6)


@pytest.mark.skipif(not importlib.util.find_spec("helion"), reason="needs Helion")
def test_helion_configs_come_back_unchanged(shared_daemon: Daemon, finished: Finished) -> None:
    helion = tuned(shared_daemon, finished, "helion")
    helion.expect(lambda _: "ok", 4)
    assert helion.candidate(block_sizes=[1, 4096, 4096], range_flattens=[None, True, False])
