"""The program's one connection to the daemon, which holds the interpreter preloaded for it."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import _variables, programs
from ..client import Connection, Progress
from ..commands import Answer
from ..errors import DaemonError, Error
from .settings import is_tuning

# The jobs' files. What one imports is what is preloaded, and whose versions are in the key.
# Only workers run them. Their text is in the key too, so a change to it loses every stored winner.
_SOURCE = """\
import {libraries}
from isotune._worker.captured import Preload as preload
from isotune._worker.{module} import {program} as make
"""
TRITON_SOURCE = _SOURCE.format(
    libraries="torch, triton", module="triton_call", program="TritonCall"
)
HELION_SOURCE = _SOURCE.format(libraries="helion", module="helion_call", program="HelionCall")

# Programs tune as they start, and a preload that has torch takes half a gigabyte.
_IDLE_SECONDS = 300
_STOPPING = 8


class Job(NamedTuple):
    source: str
    members: Mapping[str, Any]  # of a job file
    key: Mapping[str, Any]  # all else that the winner depends on
    params: Mapping[str, Any]  # of the request


class Session:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._source = ""
        self._connection: Connection | None = None
        self._preloaded: object = None
        self._timer: threading.Timer | None = None

    def preload(self, source: str) -> None:
        """Goes on in the background. Trouble shows when there is something to tune."""

        def attempt() -> None:
            with contextlib.suppress(Error), self._lock:
                self._connect()

        if is_tuning() and self._wants(source):
            threading.Thread(target=attempt, name="isotune", daemon=True).start()

    def ask(
        self, method: str, job: Job, progress: Progress | None = None, fds: Sequence[int] = ()
    ) -> Answer:
        files = {"call.py": job.source, "key.json": json.dumps(job.key, sort_keys=True)}
        members = _job({**job.members, "files": ["key.json"]})
        request = (method, members, files, job.params, progress, fds)
        self._wants(job.source)
        with self._lock:
            try:
                return self._call(*request)
            except DaemonError:
                # A daemon that has been restarted goes on with the job.
                if self._connection:
                    raise
                return self._call(*request)

    def results(self, job_id: str) -> Answer:
        with self._lock:
            return self._connect().results({"job": job_id})

    def _wants(self, source: str) -> bool:
        """True if that changes the preload. Helion's serves Triton's kernels too."""
        changes = self._source not in (source, HELION_SOURCE)
        if changes:
            self._source = source
        return changes

    def _call(self, *request: Any) -> Answer:
        connection = self._connect()
        try:
            return connection.call_about(*request)
        except BaseException as error:
            # Without an answer, as after Ctrl-C, closing is what stops the job.
            if not isinstance(error, Error) or error.code in (None, _STOPPING):
                self._close()
            raise

    def _connect(self) -> Connection:
        self._connection = self._connection or Connection([_start_daemon()])
        wanted = (self._source, _variables.for_workers())
        if wanted != self._preloaded:
            _make_triton_cache()
            job = _job({"name": "preload", "kernel": "preload", "parameters": {"none": [0]}})
            try:
                self._connection.call_about("preload", job, {"call.py": wanted[0]}, {})
            except BaseException:
                self._close()
                raise
            self._preloaded = wanted
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_IDLE_SECONDS, self._close_if_idle)
        self._timer.daemon = True
        self._timer.start()
        return self._connection

    def _close_if_idle(self) -> None:
        with self._lock:
            if threading.current_thread() is self._timer:
                self._close()

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._preloaded = None

    def _leave_to_parent(self) -> None:
        if self._connection:
            self._connection.abandon()
        self._reset()


def _job(members: Mapping[str, Any]) -> dict[str, Any]:
    return {"source": "call.py", "kernel": "make", "interpreter": sys.executable, **members}


def _make_triton_cache() -> None:
    """Workers may be confined to the folders that exist as they start. Triton is not there yet."""
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    with contextlib.suppress(OSError):
        os.makedirs(os.environ.get("TRITON_CACHE_DIR") or f"{home}/.triton/cache", exist_ok=True)


def _start_daemon() -> str:
    """The socket of the user's own daemon. Another user's could not read the program's files."""
    if named := os.environ.get("ISOTUNE_SOCKET"):
        return named
    command = [programs.command(), "stdio", "--user"]
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "status"})
    # A pipe would wait for every child that the program happens to fork meanwhile.
    with tempfile.TemporaryFile("w+") as asked, tempfile.TemporaryFile("w+") as answered:
        print(request, file=asked)
        asked.seek(0)
        streams = enumerate((asked, answered, answered))
        actions = [(os.POSIX_SPAWN_DUP2, file.fileno(), fd) for fd, file in streams]
        try:
            pid = os.posix_spawnp(command[0], command, dict(os.environ), file_actions=actions)
        except OSError as error:
            raise DaemonError(f"cannot run {command[0]}: {error.strerror}") from error
        with contextlib.suppress(ChildProcessError):
            os.waitpid(pid, 0)
        answered.seek(0)
        said = answered.read().strip()
    with contextlib.suppress(KeyError, ValueError):
        return str(json.loads(said.rpartition("\n")[2])["result"]["socket"])
    raise DaemonError(said or "the daemon did not answer")


session = Session()
