"""Tells the daemon of the code that a job's processes load from outside its snapshot.

Each file is reported before it runs, so that even a crash is stored with all that it rests on. So
is each place where a module was sought in vain.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.abc
import importlib.util
import json
import os
import re
import stat
import sys
import sysconfig
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .job import Job
from .link import LINK_FD

# A stored answer cannot wait for a look at each of torch's modules. A distribution whose RECORD is
# larger than this, about 300 files, counts by that list, which has the digest of each.
_LARGE_RECORD_BYTES = 32 << 10
_SITE = "-packages/"  # as in site-packages and dist-packages
_STANDARD = os.path.join(sysconfig.get_path("stdlib"), "")
_OWN = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
# As the interpreter began, and as its probe found it.
_SEARCH_PATH: list[str] = []


def search_path() -> list[str]:
    """The first call must come before any of a job's code, which may change `sys.path`."""
    if not _SEARCH_PATH:
        _SEARCH_PATH.extend(os.path.normpath(each) for each in sys.path if os.path.isabs(each))
    return _SEARCH_PATH


def watch_reads(job: Job, caches: Iterable[str]) -> None:
    """From now on, in this process and those that it forks. `caches` are the variables that
    name folders of generated code.
    """
    watcher = _Watcher(job, caches)
    for module in list(sys.modules.values()):
        # An ordinary look-up would make a lazy module load.
        with contextlib.suppress(AttributeError, KeyError, TypeError):
            watcher.note(object.__getattribute__(module, "__dict__")["__file__"])
    sys.meta_path.insert(0, watcher)
    sys.addaudithook(watcher.on_event)


class _Watcher(importlib.abc.MetaPathFinder):
    def __init__(self, job: Job, caches: Iterable[str]) -> None:
        self._job, self._caches = job, caches
        self._began = time.time()
        self._seen: set[str] = set()

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], (str, bytes, os.PathLike)):
            self._on_open(os.fsdecode(arguments[0]), arguments[2])
        elif event == "import" and arguments[1]:  # an extension module
            self._on_library(arguments[1])
        elif event == "ctypes.dlopen" and "/" in str(arguments[0]):
            self._on_library(os.fsdecode(arguments[0]))

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> None:
        """Finds nothing. What installed code tries to import in vain does not count."""
        frame: Any = sys._getframe(1)
        while frame.f_back and "importlib" in str(frame.f_globals.get("__name__")):
            frame = frame.f_back
        importer = frame.f_code.co_filename
        if _SITE in importer or not _counts_as(importer) or name in sys.builtin_module_names:
            return
        leaf = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            for place in (f"{folder or '.'}/{leaf}/__init__.py", f"{folder or '.'}/{leaf}.py"):
                self.note(place)
                if os.path.exists(place):
                    return

    def _on_library(self, path: str) -> None:
        """One that is younger than the job was built by it."""
        if not os.path.isfile(path) or not self._began < os.stat(path).st_mtime <= time.time():
            self.note(path)

    def _is_own(self, path: str) -> bool:
        """A captured call moves Triton's cache, so the variables are read each time."""
        folders = [self._job.files, self._job.scratch, *map(os.environ.get, self._caches)]
        return any(path.startswith(f"{os.path.abspath(each)}/") for each in folders if each)

    def _on_open(self, path: str, flags: int) -> None:
        if not path.endswith((".py", ".pyc")):
            return
        if flags & (os.O_WRONLY | os.O_RDWR):  # The job makes it, from what is counted already.
            self._seen.add(os.path.abspath(path))
            return
        source = path
        with contextlib.suppress(ValueError):
            source = importlib.util.source_from_cache(path)
        self.note(source)
        # Python trusts bytecode if the source was edited within the same second and kept its size.
        if source != path and _is_newer(source, path) and _counts_as(source) == source:
            raise FileNotFoundError(path)

    def note(self, file: str) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            path = _counts_as(os.path.abspath(file))
            if not path or path in self._seen:
                return
            self._seen.add(path)
            if not self._is_own(path):
                message = {"type": "read", "names": [_name_of(path)]}
                # A process that the job itself has forked may have put a file there.
                if stat.S_ISSOCK(os.fstat(LINK_FD).st_mode):
                    os.write(LINK_FD, json.dumps(message, ensure_ascii=False).encode() + b"\n")


def _is_newer(file: str, other: str) -> bool:
    try:
        return os.stat(file).st_mtime_ns > os.stat(other).st_mtime_ns
    except OSError:
        return False


def _counts_as(path: str) -> str | None:
    """The file that stands for this one. None if the interpreter's version or isotune's does."""
    if path.startswith((_OWN, "<frozen")):
        return None
    site, found, rest = path.rpartition(_SITE)
    if found:
        return _large_records(site + found).get(rest.partition("/")[0], path)
    archive, found, _ = path.partition(".zip/")
    if found:
        return f"{archive}.zip"
    return None if path.startswith(_STANDARD) else path


@functools.cache
def _large_records(site: str) -> dict[str, str]:
    """By the folders that they list, whose names need not be the distribution's."""
    records = {}
    for record in sorted(Path(site).glob("*.dist-info/RECORD")):
        with contextlib.suppress(OSError):
            if record.stat().st_size > _LARGE_RECORD_BYTES:
                for folder in set(re.findall(rb"\n([^/\n]+)/", b"\n" + record.read_bytes())):
                    records[os.fsdecode(folder)] = str(record)
    return records


def _name_of(path: str) -> str:
    """By its place on the search path where that finds it, so that another path can be noticed."""
    for folder in sorted(search_path(), key=len, reverse=True):
        if path.startswith(f"{folder}/"):
            rest = path[len(folder) :]
            places = (each + rest for each in search_path())
            if not os.path.isfile(path) or next(filter(os.path.isfile, places), None) == path:
                return f"$sys.path{rest}"
    return path
