"""Jobs in files. The `isotune` command reads them, takes the snapshot and starts the daemon."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Mapping
from typing import Any

from . import programs
from .errors import DaemonError, error_for

Answer = dict[str, Any]


def tune(
    job: str | os.PathLike[str], problem: Mapping[str, Any] | None = None, **options: Any
) -> Answer:
    """The stored answer, or a new one. Options are the command's: `candidates=50, force=True`."""
    return _run(["tune", "--json"], job, problem, options)


def best(
    job: str | os.PathLike[str], problem: Mapping[str, Any] | None = None, **options: Any
) -> Answer:
    """The stored answer, never a new one. Options are the command's: `lock="isotune.lock"`."""
    return _run(["best", "--json"], job, problem, options)


def results(
    job: str | os.PathLike[str], problem: Mapping[str, Any] | None = None, **options: Any
) -> Answer:
    """The answer so far, with every one of its `candidates`."""
    return _run(["results", "--format=json"], job, problem, options)


def to_json(value: object) -> str:
    """Sizes are often NumPy's numbers, or tensors."""
    return json.dumps(value, allow_nan=False, default=_as_builtin)


def _as_builtin(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a job cannot hold a value of type {type(value).__name__}")
    return value.tolist()


def _flags(problem: Mapping[str, Any], options: Mapping[str, Any]) -> list[str]:
    flags = [f"--set={name}={to_json(value)}" for name, value in problem.items()]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            flags.append(f"{flag}={value}")
    return flags


def _run(
    words: list[str],
    job: str | os.PathLike[str],
    problem: Mapping[str, Any] | None,
    options: Mapping[str, Any],
) -> Answer:
    path = os.fspath(job)
    if path.startswith("-"):
        path = os.path.join(os.curdir, path)
    command = [programs.command(), *words, path, *_flags(problem or {}, options)]
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise DaemonError(
            f"cannot run {command[0]}: {error.strerror}; put isotune on PATH or set ISOTUNE_COMMAND"
        ) from error
    try:
        answer = json.loads(done.stdout)
    except ValueError:
        answer = None
    if done.returncode != 0 or not isinstance(answer, dict):
        message = done.stderr.strip() or f"{command[0]} gave no answer (status {done.returncode})"
        raise error_for(done.returncode, message, answer)
    return answer
