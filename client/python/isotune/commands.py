"""Jobs by way of the `isotune` command, which takes the snapshot and starts the daemon.

A job is the path of a job file, or a dict of the same form whose paths start from the current
folder. Progress shows if standard error is a terminal, and warnings are `TuningWarning`s.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import subprocess
import sys
import tempfile
import termios
import tty
import warnings
from collections.abc import Mapping
from typing import Any, BinaryIO, Union

from . import programs
from .errors import DaemonError, TuningWarning, error_for

Answer = dict[str, Any]
Job = Union[str, os.PathLike[str], Mapping[str, Any]]

_BAR_FRAME = re.compile(rb"\r[^\r\n]*?\x1b\[K")
_WARNING = re.compile(r"^isotune: warning: (.*?)(?=^isotune: |\Z)", re.MULTILINE | re.DOTALL)
# A line and a column mean nothing to one who wrote a dict.
_PLACE_IN_INPUT = re.compile(r"(?<=^isotune: )-(:\d+:\d+)?: ", re.MULTILINE)


def tune(job: Job, problem: Mapping[str, Any] | None = None, **options: Any) -> Answer:
    """The stored answer, or a new one. Options are the command's: `candidates=50, force=True`."""
    return _run(["tune", "--json"], job, problem, options)


def best(job: Job, problem: Mapping[str, Any] | None = None, **options: Any) -> Answer:
    """The stored answer, never a new one. Options are the command's: `lock="isotune.lock"`."""
    return _run(["best", "--json"], job, problem, options)


def results(job: Job, problem: Mapping[str, Any] | None = None, **options: Any) -> Answer:
    """The answer so far, with every one of its `candidates`."""
    return _run(["results", "--format=json"], job, problem, options)


def to_json(value: object) -> str:
    """Sizes are often NumPy's numbers, or tensors."""
    return json.dumps(value, allow_nan=False, default=_as_builtin)


def _as_builtin(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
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
    words: list[str], job: Job, problem: Mapping[str, Any] | None, options: Mapping[str, Any]
) -> Answer:
    if isinstance(job, Mapping):
        path, text = "-", to_json(job)
    else:
        path, text = os.fspath(job), ""
        if path.startswith("-"):
            path = os.path.join(os.curdir, path)
    command = [programs.command(), *words, path, *_flags(problem or {}, options)]
    try:
        status, output, notes = _execute(command, text)
    except OSError as error:
        raise DaemonError(
            f"cannot run {command[0]}: {error.strerror}; put isotune on PATH or set ISOTUNE_COMMAND"
        ) from error
    notes = _PLACE_IN_INPUT.sub("", notes)
    try:
        answer = json.loads(output)
    except ValueError:
        answer = None
    if status != 0 or not isinstance(answer, dict):
        message = notes.strip() or f"{command[0]} gave no answer (status {status})"
        raise error_for(status, message, answer)
    for warning in _WARNING.findall(notes):
        warnings.warn(warning.strip(), TuningWarning, stacklevel=3)
    return answer


def _execute(command: list[str], text: str) -> tuple[int, str, str]:
    """The exit status, the output, and standard error without its progress bar."""
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
        source.write(text.encode())
        source.seek(0)
        ours, theirs = _error_channel()
        with open(ours, "rb", buffering=0) as errors:
            try:
                process = subprocess.Popen(command, stdin=source, stdout=output, stderr=theirs)
            finally:
                os.close(theirs)
            with process:
                try:
                    notes = _relay_progress(errors)
                except BaseException:
                    process.kill()
                    raise
        output.seek(0)
        printed = output.read()
    return process.returncode, printed.decode(errors="replace"), notes.decode(errors="replace")


def _error_channel() -> tuple[int, int]:
    """The command draws a bar only on a terminal, so it gets one like ours if we have one."""
    try:
        size = fcntl.ioctl(sys.stderr.fileno(), termios.TIOCGWINSZ, bytes(8))
        ours, theirs = os.openpty()
    except (AttributeError, OSError, ValueError):
        return os.pipe()
    tty.setraw(theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, size)
    return ours, theirs


def _relay_progress(errors: BinaryIO) -> bytes:
    """Shows each frame of the bar as it comes, and returns all else."""
    notes = b""
    # A terminal that its other side has closed reads as an error.
    with contextlib.suppress(OSError):
        while chunk := errors.read(4096):
            notes += chunk
            for frame in _BAR_FRAME.findall(notes):
                print(frame.decode(errors="replace"), end="", file=sys.stderr, flush=True)
            notes = _BAR_FRAME.sub(b"", notes)
    return notes
