"""Python jobs through the real daemon, and the package that users install."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

from support.daemon import Daemon
from support.jobs import write_job
from support.programs import BUILD, ROOT
from support.python_link import python_job

SOURCE = """\
import ctypes, os, time

def make(config, problem):
    values = list(range(problem["N"]))
    def run():
        case = config["CASE"]
        if case == "segfault":
            ctypes.string_at(0)
        if case == "raises":
            raise ValueError("not this one")
        time.sleep({"hangs": 600, "slow": 0.05}.get(case, 0))
        return sum(values) + (case == "wrong")
    return run

def reference(config, problem):
    return lambda: problem["N"] * (problem["N"] - 1) // 2
"""
OUTCOMES = {
    "slow": "ok",
    "fast": "ok",
    "wrong": "wrong_result",
    "segfault": "crash",
    "raises": "crash",
    "hangs": "timeout",
}


def sums_job(*cases: str, **changes: object) -> dict:
    job = {"problem": {"N": 100}, "parameters": {"CASE": cases}, **changes}
    return python_job(reference={"kernel": "reference"}, **job)


@pytest.fixture
def isotune(daemon: Daemon, monkeypatch: pytest.MonkeyPatch) -> ModuleType:
    """The package of this build, pointed at the daemon."""
    for name, value in daemon.cli.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(BUILD / "share" / "isotune" / "python")
    return importlib.import_module("isotune")


def test_a_job_with_every_failure_finishes(isotune: ModuleType, tmp_path: Path) -> None:
    job = write_job(tmp_path, sums_job(*OUTCOMES, timeouts={"run_seconds": 3}), SOURCE)
    with pytest.raises(isotune.NotStoredError):
        isotune.best(job)
    assert isotune.kwargs(isotune.tune(job, {"N": 10})) == {"CASE": "fast"}
    assert isotune.best(job, {"N": 10})["cached"]
    found = {each["config"]["CASE"]: each for each in isotune.results(job, {"N": 10})["candidates"]}
    assert {case: each["outcome"] for case, each in found.items()} == OUTCOMES
    assert found["wrong"]["detail"] == "result is 46, expected 45; it would pass with atol 1"
    assert 'File "job.py", line 10' in found["raises"]["log"]


def test_inputs_that_differ_in_each_process_are_the_jobs_fault(
    daemon: Daemon, tmp_path: Path
) -> None:
    source = "import os\ndef make(c):\n    x = list(os.urandom(64))\n    return lambda: x\n"
    job = write_job(tmp_path, python_job(parameters={"T": [1, 2]}), source)
    for _ in range(2):
        message = daemon.cli.run("tune", job, status=2).stderr
        assert "outputs differ from run to run" in message and "seed the generators" in message
        assert daemon.cli.json("results", job)["candidates"] == []


def test_the_socket_client(isotune: ModuleType) -> None:
    client, notes = isotune.Client(), []
    files = {"job.py": SOURCE, "large.bin": os.urandom(5 << 20), "empty": b""}
    answer = client.tune(
        sums_job("slow", "fast", files=["large.bin", "empty"]), files, notes.append
    )
    assert isotune.kwargs(answer) == isotune.kwargs(client.best("job")) == {"CASE": "fast"}
    assert {note["job"] for note in notes} == {answer["job"]}
    assert len(client.results("job", {"N": 100})["candidates"]) == 2
    with pytest.raises(isotune.NoWorkingConfigError) as raised:
        client.tune(sums_job("wrong"), {"job.py": SOURCE})
    assert raised.value.data["counts"] == {"wrong_result": 1}
    with pytest.raises(isotune.BadJobError, match="parameters"):
        client.tune(sums_job(), {"job.py": SOURCE})
    with pytest.raises(isotune.NotStoredError):
        client.best("another")
    with pytest.raises(isotune.DaemonError, match="no daemon answers at"):
        isotune.Client(os.environ["ISOTUNE_SOCKET"] + ".missing").ping()


def test_lists_and_null_come_back_unchanged(daemon: Daemon, tmp_path: Path) -> None:
    winner = {"block_sizes": [8, 16, 256], "range_flattens": [None, True], "x": 1.0, "y": None}
    source = f"""\
import time
def make(config):
    assert type(config["x"]) is float
    return lambda: time.sleep(0 if config == {winner!r} else 0.05) or 1
"""
    parameters = {name: [value] for name, value in winner.items()}
    parameters["range_flattens"].insert(0, [None, None])
    job = write_job(tmp_path, python_job(parameters=parameters), source)
    assert repr(daemon.cli.json("tune", job)["best"]["config"]) == repr(winner)


def test_an_exception_in_every_config_ends_the_job_early(daemon: Daemon, tmp_path: Path) -> None:
    spec = python_job(parameters={"A": "range(150)"})
    job = write_job(tmp_path, spec, "def make(config):\n    return config['typo']\n")
    done = daemon.cli.run("tune", job, status=None)
    assert done.returncode in (2, 3) and "KeyError: 'typo'" in done.stderr
    assert sum(daemon.call("status")["candidates"].values()) < 50


@pytest.mark.parametrize(
    ("changes", "source", "message"),
    [
        ({"interpreter": "no-such-python"}, SOURCE, "no-such-python"),
        ({"interpreter": "false"}, SOURCE, "false exited with status 1"),
        ({}, "import os\nos.write(2, b'last words')\nos._exit(3)", "last words"),
        ({}, "import math\nmath.sqrt(-1)\n", "job.py:2: the import failed: ValueError"),
    ],
)
def test_bad_jobs(daemon: Daemon, tmp_path: Path, changes: dict, source: str, message: str) -> None:
    job = write_job(tmp_path, sums_job("fast", **changes), source)
    assert message in daemon.cli.run("tune", job, status=2).stderr


def test_a_generator_with_no_seed_gives_every_process_the_same_inputs(
    isotune: ModuleType, tmp_path: Path
) -> None:
    numpy = pytest.importorskip("numpy")
    source = """\
import numpy
def make(config, problem):
    x, y = (numpy.random.default_rng().normal(size=problem["N"]) for _ in range(2))
    assert (x != y).all()
    return lambda: x + y
"""
    job = write_job(tmp_path, python_job(problem={"N": 1}, parameters={"A": [1, 2]}), source)
    assert isotune.tune(job, {"N": numpy.int64(9)})["counts"] == {"ok": 2}


def test_a_relative_search_path_starts_from_the_clients_folder(
    isotune: ModuleType, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    spec, source = python_job(parameters={"A": [1]}), "from far import make\n"
    job = write_job(tmp_path, spec, source, {"src/far.py": "make = lambda config: lambda: 1\n"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "absent:src")
    assert isotune.tune(job)["counts"] == {"ok": 1}
    assert isotune.Client().tune(spec, {"job.py": source})["cached"]


def test_a_winner_becomes_a_triton_config(isotune: ModuleType) -> None:
    pytest.importorskip("triton")
    config = isotune.triton_config({"best": {"config": {"BLOCK": 64, "num_warps": 8}}}, maxnreg=32)
    assert (config.kwargs, config.num_warps, config.maxnreg) == ({"BLOCK": 64}, 8, 32)


def test_pip_installs_the_package(tmp_path: Path) -> None:
    pytest.importorskip("pip")
    shutil.copytree(ROOT / "client" / "python", tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "--retries=0", "--timeout=10"]
    builder = subprocess.run([*pip, "download", "-d", tmp_path / "wheels", "setuptools>=71"])
    if builder.returncode != 0:
        pytest.skip("pip cannot get setuptools")
    offline = ["--no-index", "--find-links", tmp_path / "wheels"]
    subprocess.run(
        [*pip, "install", *offline, "-t", tmp_path / "site", tmp_path / "source"], check=True
    )
    check = "import isotune, isotune._internals; assert isotune.kwargs({'A': 1}) == {'A': 1}"
    subprocess.run([sys.executable, "-S", "-E", "-c", check], cwd=tmp_path / "site", check=True)
    assert (tmp_path / "site" / "isotune" / "py.typed").exists()


def test_the_clients_options_change_the_job(isotune: ModuleType) -> None:
    job, files = sums_job("slow", "fast", "wrong"), {"job.py": SOURCE}
    answer = isotune.Client().tune(
        job, files, problem={"N": 7}, candidates=1, strategy="exhaustive"
    )
    assert (answer["problem"], answer["tried"]) == ({"N": 7}, 1)
    assert answer["strategy"] == "exhaustive"
    with pytest.raises(isotune.BadJobError, match="no constant M"):
        isotune.Client().tune(job, files, problem={"M": 7})
