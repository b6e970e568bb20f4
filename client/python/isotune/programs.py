"""Where the compiled programs are."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

# Where this package lies under a prefix: as `make` puts it there, and as pip does.
_PACKAGE_FOLDERS = ("share/isotune/python", "lib*/python3*/*-packages")


def command() -> str:
    """The command of the build or installation that holds this package, else the one on PATH."""
    if named := os.environ.get("ISOTUNE_COMMAND"):
        return named
    folders = Path(__file__).resolve().parents
    if any(map(folders[1].match, _PACKAGE_FOLDERS)) and (folders[4] / "bin/isotune").exists():
        return str(folders[4] / "bin/isotune")
    return shutil.which("isotune") or "isotune"
