"""The tutorial's commands give what it shows, with real faults and a program that runs."""

import os
import shutil
from pathlib import Path

import pytest

from support import tutorial
from support.daemon import Daemon
from support.programs import ISOTUNE


@pytest.mark.skipif(not all(map(shutil.which, ("nvcc", "cmake"))), reason="needs nvcc and CMake")
def test_the_tutorial(service: Daemon, tmp_path: Path) -> None:
    env = {**service.cli.environment, "PATH": f"{ISOTUNE.parent}:{os.environ['PATH']}"}
    tutorial.follow(tmp_path, env, runs_kernels=True)
    built = tutorial.built_with(tmp_path / "workstation/build/rows", env)
    assert built == tutorial.built_with(tmp_path / "runner/ci/rows", env) != "VEC=1, THREADS=32"
