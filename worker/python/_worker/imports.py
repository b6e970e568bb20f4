"""What the snapshot's files import, read from their text."""

from __future__ import annotations

import ast
import importlib.machinery
from pathlib import Path

from .job import Job

# These generate code for others to compile.
_COMPILES_WITH = {"helion": ("torch", "triton")}


def imported_packages(job: Job) -> set[str]:
    """Top-level names, without the snapshot's own modules."""
    source = Path(job.files, job.source)
    names: set[str] = set()
    for path in {source, *Path(job.files).rglob("*.py")}:
        try:
            tree = ast.parse(path.read_bytes())
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue  # Importing it says where it is wrong.
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                names.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
                names.add(node.module.partition(".")[0])
    for name in names & _COMPILES_WITH.keys():
        names.update(_COMPILES_WITH[name])
    own = [str(source.parent), job.files]
    return {
        name
        for name in names - {"isotune", "__main__"}
        if not getattr(importlib.machinery.PathFinder.find_spec(name, own), "origin", None)
    }
