"""Scripts the stand-in CUDA driver (tests/support/stand_in/README.md) and reads its log."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import pytest

from .programs import BUILD

FOLDER = BUILD / "support" / "stand-in"

needs_stand_in = pytest.mark.skipif(
    not (FOLDER / "libcuda.so.1").exists(), reason="the stand-in driver needs the CUDA toolkit"
)


def uuid_of(device: int) -> str:
    return f"GPU-{device:02x}57a2d1-0000-0000-0000-000000000000"


class StandIn:
    """A context manager. Give `env` to the daemon, or to a worker."""

    def __init__(self, **script: Any) -> None:
        # Confined workers may write under /dev, as the real driver must.
        self._folder = Path(tempfile.mkdtemp(prefix="isotune-stand-in-", dir="/dev/shm"))
        self.path = self._folder / "script.json"
        self.script: dict[str, Any] = {}
        self.update(**script)
        libraries = [str(FOLDER), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        self.env = {"LD_LIBRARY_PATH": ":".join(libraries), "ISOTUNE_STAND_IN": str(self.path)}

    def __enter__(self) -> StandIn:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def update(self, **members: Any) -> None:
        """Changes the script at once, also for running workers. None removes a member."""
        merged = {**self.script, **members}
        self.script = {key: value for key, value in merged.items() if value is not None}
        fresh = self._folder / "fresh.json"
        fresh.write_text(json.dumps(self.script))
        fresh.replace(self.path)
        if "fail_call" in members:
            Path(f"{self.path}.failed").unlink(missing_ok=True)

    def events(self, event: str | None = None, pid: int | None = None) -> list[dict[str, Any]]:
        log = Path(f"{self.path}.log")
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [
            entry
            for entry in map(json.loads, lines)
            if event in (None, entry["event"]) and pid in (None, entry["pid"])
        ]
