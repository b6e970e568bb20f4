"""What a job's file can ask while isotune runs it."""

from __future__ import annotations

import copy
from typing import Any

from .errors import Error

_problem: dict[str, Any] | None = None


def problem() -> dict[str, Any]:
    """The job's `problem`, evaluated and with any `--set` applied. It works during import too."""
    if _problem is None:
        raise Error("isotune.problem() works only in a file that isotune is running")
    return copy.deepcopy(_problem)


def enter(job_problem: dict[str, Any]) -> None:
    global _problem
    _problem = job_problem
