"""Where the programs under test are, and the private surroundings in which they run."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("ISOTUNE_BUILD", "build")
ISOTUNE = BUILD / "bin" / "isotune"
ISOTUNED = BUILD / "bin" / "isotuned"
WORKER = BUILD / "bin" / "isotune-worker"

# Only tells a hang from an answer: under the sanitizers and load, a job can take minutes.
PATIENCE_S = 600

SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")

T = TypeVar("T")


def private_environment(folder: Path) -> dict[str, str]:
    """This process's environment, with every default place of isotune moved under `folder`."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("ISOTUNE_")
    }
    for name, leaf in (("ISOTUNE_LOCK_DIR", "locks"), ("XDG_RUNTIME_DIR", "run")):
        (folder / leaf).mkdir(mode=0o700, exist_ok=True)
        environment[name] = str(folder / leaf)
    environment["XDG_STATE_HOME"] = str(folder / "xdg-state")
    environment["ISOTUNE_SYSTEM_SOCKET"] = str(folder / "system.sock")
    return environment


def assert_no_sanitizer_report(text: str) -> None:
    assert not SANITIZER_REPORT.search(text), text


def wait_until(probe: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """Returns the first true value of `probe`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return value


def is_running(pid: int) -> bool:
    """False for a zombie too."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
