"""Counts of the problems that kernels are called with, kept as workload files.

A process counts in a journal of its own, which it keeps locked, so a kill or an `os._exit` loses
nothing. Any process that merges adds the journals that nobody holds to the workloads.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import fcntl
import functools
import json
import os
import re
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from . import report
from .problems import constants
from .settings import record_folder

_MERGE_SECONDS = 10
# A journal's line is a count of this many digits, which is overwritten, and then [file, problem].
_DIGITS = 16

Weights = dict[str, Any]  # by a problem's JSON


def recorder() -> Recorder | None:
    """None if recording is off."""
    folder = record_folder()
    return _recorder_in(folder) if folder else None


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._has_failed = False
        self._journal: IO[bytes] | None = None
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)
        atexit.register(self._merge_at_exit)

    def _start_afresh(self) -> None:
        if self._journal:
            self._journal.close()
        self._journal = None
        self._lock = threading.RLock()
        self._lines: dict[object, list[int]] = {}  # each is an offset and a count
        self._merge_at = 0.0

    def count(self, function: Any, facts: Mapping[str, Any]) -> None:
        """One call. `facts` are as problems.py describes them."""
        with self._lock:
            if self._has_failed:
                return
            try:
                self._add(function, facts)
                if time.monotonic() >= self._merge_at:
                    self._merge()
            except (OSError, ValueError) as error:
                self._give_up(error)

    def _add(self, function: Any, facts: Mapping[str, Any]) -> None:
        if not self._journal:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._turn():
                self._journal = (self.folder / f".{uuid.uuid4().hex}.counts").open("xb", 0)
                fcntl.flock(self._journal, fcntl.LOCK_EX)
        key = (function, repr(facts))
        if line := self._lines.get(key):
            line[1] += 1
            os.pwrite(self._journal.fileno(), b"%0*d" % (_DIGITS, line[1]), line[0])
        else:
            self._lines[key] = [self._journal.tell(), 1]
            entry = json.dumps([_file_name(function), constants(facts)])
            self._journal.write(b"%0*d%s\n" % (_DIGITS, 1, entry.encode()))

    def _merge(self) -> None:
        with self._turn():
            if self._journal:
                fcntl.flock(self._journal, fcntl.LOCK_UN)
                self._journal.close()
            self._journal, self._lines = None, {}
            for path in self.folder.glob(".*.counts"):
                _merge_journal(path)
        self._merge_at = time.monotonic() + _MERGE_SECONDS

    def _merge_at_exit(self) -> None:
        """Also in a process that has counted nothing, for its children."""
        with self._lock:
            try:
                if not self._has_failed and any(self.folder.glob(".*.counts")):
                    self._merge()
            except (OSError, ValueError) as error:
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._has_failed = True
        report.warn(str(self.folder), f"calls are not being recorded: {error}")

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with (self.folder / ".lock").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield
            finally:
                # Closing is not enough if another thread has forked meanwhile.
                fcntl.flock(file, fcntl.LOCK_UN)


_recorder_in = functools.cache(Recorder)


def _file_name(function: Any) -> str:
    """Libraries give many kernels one name."""
    is_script = function.__module__ in ("__main__", "__mp_main__", None)
    name = function.__name__ if is_script else f"{function.__module__}.{function.__name__}"
    return re.sub(r"[^\w.]", "_", name) + ".jsonl"


def _merge_journal(journal: Path) -> None:
    with journal.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        lines = file.read().split(b"\n")[:-1]
    workloads: dict[Path, Weights] = {}
    for line in lines:
        name, problem = json.loads(line[_DIGITS:])
        path = journal.with_name(name)
        if path not in workloads:
            workloads[path] = _read_workload(path)
        workloads[path][_identity(problem)] += int(line[:_DIGITS])
    # A full disk must not leave some of the journal merged, to be counted again.
    drafts = {path: path.with_name(f".{path.name}.new") for path in workloads}
    for path, draft in drafts.items():
        draft.write_text(_workload_text(workloads[path]))
    for path, draft in drafts.items():
        draft.replace(path)
    journal.unlink()


def _identity(problem: Mapping[str, Any]) -> str:
    present = {name: value for name, value in problem.items() if value is not None}
    return json.dumps(present, sort_keys=True)


def _read_workload(path: Path) -> Weights:
    weights: Weights = collections.Counter()
    lines = path.read_bytes().splitlines() if path.exists() else []
    try:
        for entry in map(json.loads, filter(bytes.strip, lines)):
            weights[_identity(entry["problem"])] += entry.get("weight", 1)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ValueError(f"{path.name} is not a workload") from None
    return weights


def _workload_text(weights: Weights) -> str:
    """The most called come first. A constant that a problem lacks is null there."""
    order = sorted(weights, key=lambda identity: (-weights[identity], identity))
    problems = list(map(json.loads, order))
    blank = dict.fromkeys(sorted({name for problem in problems for name in problem}))
    return "".join(
        json.dumps({"problem": {**blank, **problem}, "weight": weights[identity]}) + "\n"
        for identity, problem in zip(order, problems)
    )
