"""Writes, builds and runs repros."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from support.cli import Cli
from support.stand_in_driver import FOLDER


def build(folder: Path, **variables: str) -> None:
    """With none of the settings of the Make that may be running the tests."""
    clean = {"PATH": os.environ["PATH"], **variables}
    made = subprocess.run(
        ["make", "-C", folder], env=clean, capture_output=True, text=True, timeout=600
    )
    assert made.returncode == 0, made.stdout + made.stderr


def loader_settings() -> dict[str, str]:
    """A stand-in that was built with ASan needs it loaded first, and a repro is built without."""
    needed = subprocess.check_output(["ldd", FOLDER / "libcuda.so.1"], text=True)
    asan = re.search(r"/\S*libasan\S*", needed)
    if not asan:
        return {}
    # The sanitizer wraps C++ exceptions, and looks for their library only as it starts.
    return {"LD_PRELOAD": f"{asan[0]} libstdc++.so.6", "ASAN_OPTIONS": "detect_leaks=0"}


def make_repro(cli: Cli, job: Path, config: str, *words: object) -> Path:
    folder = cli.cwd / "repro"
    cli.run("repro", job, "--config", config, "-o", folder, *words)
    build(folder)
    return folder


def run(folder: Path, status: int, env: Mapping[str, str] | None = None) -> str:
    """Asserts the exit status and returns all that was printed."""
    done = subprocess.run(
        [folder / "repro"], env=dict(env or {}), capture_output=True, text=True, timeout=120
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr
