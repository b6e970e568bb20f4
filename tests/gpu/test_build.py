"""The example projects, built with the tarball: they tune, compile with the winner and run."""

import json
import os
import shutil

import pytest

from support.programs import private_environment
from support.projects import Project, run, unpack_tarball


@pytest.mark.parametrize("system, tool", [("make", "make"), ("cmake-make", "cmake")])
def test_the_example_tunes_runs_and_locks_its_winner(system, tool, short_path, tmp_path):
    for program in (tool, "nvcc"):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    prefix = unpack_tarball(tmp_path / "prefix")
    env = {**private_environment(short_path), "ISOTUNE_STATE": str(short_path / "state")}
    project = Project(system, tmp_path / "example", prefix, env)
    project.lock.unlink(missing_ok=True)
    try:
        print(project.build())
    finally:
        run(prefix / "bin" / "isotune", "stop", env=env)

    (entry,) = json.loads(project.lock.read_text())["entries"]
    assert entry["device"]["gpu"]
    said = project.run_program()
    print(said)
    assert (
        "GPU with BLOCK={BLOCK},ITEMS={ITEMS}: 0 of 4194304 wrong".format(**entry["config"]) in said
    )
    if keep := os.environ.get("ISOTUNE_KEEP"):
        os.makedirs(keep, exist_ok=True)
        shutil.copy(project.lock, keep)

    env["ISOTUNE_SOCKET"] = str(short_path / "nobody")
    variables = {"ISOTUNE_MODE": "lock", "ISOTUNE_DEVICE": entry["device"]["name"]}
    locked = Project(system, tmp_path / "locked", prefix, env, **variables)
    shutil.copy(project.lock, locked.lock)
    locked.build()
    assert locked.run_program() == said
