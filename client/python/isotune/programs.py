"""Where the compiled programs are."""

from __future__ import annotations

import os
import shutil
from pathlib import Path


def command() -> str:
    """The command of the build or installation that holds this package, else the one on PATH."""
    if named := os.environ.get("ISOTUNE_COMMAND"):
        return named
    folders = Path(__file__).resolve().parents
    if folders[1].match("share/isotune/python") and (folders[4] / "bin/isotune").exists():
        return str(folders[4] / "bin/isotune")
    return shutil.which("isotune") or "isotune"
