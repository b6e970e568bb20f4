"""T4 results and Kernel Tuner caches, read by `replay` and by the kernel-tuner package."""

import json
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.jobs import SCALE_SOURCE, scale_job, write_job

# Not in the order of their names, and of every type whose spelling in a cache's key differs.
PARAMETERS = {"WORK": [1, 2, 3, 4], "KIND": ["float"], "GAIN": [1.0, 1e-05], "FAST": [True]}
SOURCE = "#if WORK == 3\n#error no\n#endif\n" + SCALE_SOURCE.replace("2 *", "(2 + (WORK == 4)) *")
NO_PEER = "the kernel-tuner package is not installed"


@pytest.fixture
def job(daemon: Daemon, tmp_path: Path) -> Path:
    path = write_job(tmp_path, scale_job(parameters=PARAMETERS, default=None), SOURCE)
    daemon.cli.run("tune", path)
    return path


def export(daemon: Daemon, job: Path, name: str) -> Path:
    path = job.with_name(f"{name}.json")
    daemon.cli.run("results", job, "--format", name, "-o", path)
    return path


@pytest.mark.parametrize("name", ["t4", "kt-cache"])
def test_replay_reads_an_export(daemon: Daemon, job: Path, name: str) -> None:
    replayed = daemon.cli.json("replay", export(daemon, job, name), "--candidates", 8)
    assert len(replayed["tried"]) == 8
    assert replayed["best"]["time_ms"] == daemon.cli.json("best", job)["best"]["time_ms"]


def test_t4_passes_the_published_schema(daemon: Daemon, job: Path) -> None:
    peer = pytest.importorskip("kernel_tuner.file_utils", reason=NO_PEER)
    written = json.loads(export(daemon, job, "t4").read_text())
    version, schema = peer.output_file_schema("results")
    pytest.importorskip("jsonschema").validate(written, schema)
    assert written["schema_version"] == version
    verdicts = {
        (result["configuration"]["WORK"], result["invalidity"], result["correctness"])
        for result in written["results"]
    }
    assert verdicts == {
        (1, "correct", 1),
        (2, "correct", 1),
        (3, "compile", 0),
        (4, "correctness", 0),
    }


@pytest.mark.filterwarnings("ignore")
def test_simulation_mode_loads_the_cache(daemon: Daemon, job: Path) -> None:
    peer = pytest.importorskip("kernel_tuner", reason=NO_PEER)
    cache = export(daemon, job, "kt-cache")
    results, environment = peer.tune_kernel(
        "scale", SOURCE, 1024, [], PARAMETERS, lang="C", cache=str(cache), simulation_mode=True
    )
    assert len(results) == 8
    assert environment["best_config"]["time"] == daemon.cli.json("best", job)["best"]["time_ms"]
    errors = {(r["WORK"], type(r["__error__"]).__name__) for r in results if "__error__" in r}
    assert errors == {(3, "CompilationFailedConfig"), (4, "RuntimeFailedConfig")}
    peer.util.read_cache(str(cache), open_cache=True)
    peer.util.store_cache("9,float,1.0,True", {"time": 1.0}, str(cache), {})
    peer.util.close_cache(str(cache))
    assert len(json.loads(cache.read_text())["cache"]) == 9
