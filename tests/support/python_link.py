"""Drives the serve role of a python job, and the children that it forks."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import socket
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from support.programs import PATIENCE_S
from support.worker_link import Message, Worker, Workplace

GPU = {
    "name": "NVIDIA H100",
    "uuid": "GPU-00000000-0000-0000-0000-000000000000",
    "gpu": True,
    "compute_capability": 90,
    "sm_count": 132,
    "clock_khz": 1_000_000,
    "warp_size": 32,
    "max_threads_per_block": 1024,
    "max_threads_per_sm": 2048,
    "registers_per_block": 65536,
    "max_shared_bytes": 227 << 10,
    "shared_bytes_per_sm": 228 << 10,
    "l2_bytes": 50 << 20,
    "memory_bytes": 80 << 30,
}

LIBRARIES = [
    pytest.param(
        name, marks=pytest.mark.skipif(not importlib.util.find_spec(name), reason=f"needs {name}")
    )
    for name in ("numpy", "torch")
]


def python_job(**changes: Any) -> Message:
    return {
        "name": "job",
        "language": "python",
        "source": "job.py",
        "kernel": "make",
        "interpreter": sys.executable,
        "gpu": False,
        "parameters": {"CASE": ["good"]},
        **changes,
    }


def workplace(folder: Path, source: str, driver: Path | None = None, **changes: Any) -> Workplace:
    """With `driver`, a folder that holds a libcuda.so.1, the job is on a GPU."""
    files = {"job.py": textwrap.dedent(source)}
    if driver is None:
        return Workplace(folder, python_job(**changes), files)
    job, env = python_job(gpu=True, **changes), {"LD_LIBRARY_PATH": str(driver)}
    return Workplace(folder, job, files, device=GPU, env=env)


class Child(Worker):
    """A forked worker. Only its server can wait for it."""

    def __init__(self, server: Worker, child_id: int, role: str) -> None:
        self.id = child_id
        self._server = server
        self.phases, self._bytes, self._fds = [], b"", []
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(PATIENCE_S)
        with theirs:
            request = {"type": "fork", "id": child_id, "role": role, "visible": ""}
            server.send(request, [theirs.fileno(), 2])
        self.pid = self._from_server("forked")["pid"]

    def wait(self) -> int:
        exited = self._from_server("exited")
        return int(exited["status"] or -exited["signal"])

    def output(self) -> str:
        return ""

    def _from_server(self, kind: str) -> Message:
        while (message := self._server.receive()) is not None:
            if message["type"] == kind and message["id"] == self.id:
                return message
        raise AssertionError(f"the server is gone:\n{self._server.output()}")


class Server:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self._ids = itertools.count()
        self.members: Message = {}  # of every request
        self._reference: Message = {}
        self._prepared: Message = {}
        self._second: Message = {}

    def fork(self, role: str = "run") -> Child:
        child = Child(self.worker, next(self._ids), role)
        assert role != "run" or child.answer() == {"type": "ready"}
        return child

    def ask(self, request: Message, fds: Sequence[int] = ()) -> Message:
        child = self.fork()
        with child.socket:
            return child.ask(request, fds)

    def prepare(self, unit: str = "candidate", **config: Any) -> Message:
        self._reference = {"type": "prepare", "unit": unit, "config": config}
        self._prepared = self.ask({**self._reference, **self.members})
        return self._prepared

    def run(self, mode: str = "quick", best_ms: float | None = None, **config: Any) -> Message:
        return self.ask(*self._request(self._prepared, mode, config, best_ms=best_ms))

    def prepare_second(self) -> Message:
        """For the reference of the last `prepare`."""
        self._second = self.ask({**self._reference, **self.members, "data_seed": 1})
        return self._second

    def final(self, **config: Any) -> Message:
        """The check on the second set, in a process that has passed a careful round."""
        child = self.fork()
        with child.socket:
            timed = child.ask(*self._request(self._prepared, "careful", config))
            assert timed.get("outcome") == "ok", timed
            return child.ask(*self._request(self._second, "check", config, data_seed=1))

    def _request(
        self, prepared: Message, mode: str, config: Message, **members: Any
    ) -> tuple[Message, Sequence[int]]:
        request: Message = {"type": "run", "unit": "candidate", "config": config, "mode": mode}
        request |= {"shared": prepared.get("shared"), **self.members, **members}
        return request, prepared.get("descriptors", ())


def first_difference(result: Message) -> str | None:
    """The detail, less the count and the advice that follow."""
    return result["detail"].partition("; ")[0] if "detail" in result else None


@contextlib.contextmanager
def serving(folder: Path, source: str, **changes: Any) -> Iterator[Server]:
    with workplace(folder, source, **changes).start("serve") as worker:
        assert worker.answer() == {"type": "ready"}
        yield Server(worker)
