"""Drives a real isotune-worker over its protocol (docs/workers.md), as the daemon does."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .programs import PATIENCE_S, WORKER

Message = dict[str, Any]

HOST: Message = {"name": "host", "uuid": "host", "arch": os.uname().machine, "gpu": False}


class Worker:
    """One worker process. As a context manager it kills the worker's group on the way out."""

    def __init__(self, role: str, setup: Message | None, env: Mapping[str, str]) -> None:
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(PATIENCE_S)
        self.phases: list[str] = []
        self._bytes = b""
        self._fds: list[int] = []
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", 'exec "$0" "$1" 3<&0 </dev/null', WORKER, role],
                stdin=theirs.fileno(),
                stdout=self._output,
                stderr=self._output,
                env=env,
                start_new_session=True,
            )
        if setup is not None:
            self.send({"type": "setup", **setup})

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        sys.stderr.write(self.output())
        self.socket.close()
        self._output.close()

    def send(self, message: Message, fds: Sequence[int] = ()) -> None:
        line = json.dumps({**message, "fds": len(fds)} if fds else message).encode() + b"\n"
        sent = socket.send_fds(self.socket, [line], fds) if fds else 0
        if sent < len(line):
            self.socket.sendall(line[sent:])

    def receive(self) -> Message | None:
        """The next message, with its descriptors as `descriptors`; None if the worker is gone."""
        while b"\n" not in self._bytes:
            try:
                data, fds, _, _ = socket.recv_fds(self.socket, 1 << 16, 250)
            except ConnectionResetError:
                return None
            if not data:
                return None
            self._bytes += data
            self._fds += fds
        line, self._bytes = self._bytes.split(b"\n", 1)
        assert len(line) < 1 << 16, "the daemon would refuse this line"
        message: Message = json.loads(line)
        if count := message.get("fds", 0):
            message["descriptors"], self._fds = self._fds[:count], self._fds[count:]
        return message

    def answer(self) -> Message:
        """The next message but for phases, which go to `phases`. A death is of type `died`."""
        while (message := self.receive()) is not None:
            if message["type"] != "phase":
                return message
            self.phases.append(message["phase"])
        return {"type": "died", "status": self.wait(), "output": self.output()}

    def ask(self, message: Message, fds: Sequence[int] = ()) -> Message:
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self.send(message, fds)
        return self.answer()

    def wait(self) -> int:
        """The exit status, or minus the signal."""
        return self.process.wait(PATIENCE_S)

    def output(self) -> str:
        return os.pread(self._output.fileno(), 1 << 20, 0).decode(errors="replace")


class Workplace:
    """A state folder that holds one job's snapshot and scratch folder."""

    def __init__(
        self,
        folder: Path,
        job: Message,
        files: Mapping[str, str | bytes],
        *,
        device: Message | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.state = folder / "state"
        self.files = self.state / "job" / "files"
        self.scratch = self.state / "job" / "scratch"
        self.files.mkdir(parents=True, exist_ok=True)
        self.scratch.mkdir(exist_ok=True)
        for name, content in files.items():
            (self.files / name).parent.mkdir(parents=True, exist_ok=True)
            (self.files / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        self.setup: Message = {
            "language": job["language"],
            "job": job,
            "device": device or ({} if job["language"] == "cuda" else HOST),
            "files": str(self.files),
            "scratch": str(self.scratch),
            "state": str(self.state),
        }
        inherited = ("PATH", "LD_LIBRARY_PATH", "CUDA_HOME")
        self.env = {name: os.environ[name] for name in inherited if name in os.environ}
        self.env |= {"HOME": str(self.scratch), "TMPDIR": str(self.scratch), **(env or {})}

    def start(self, role: str) -> Worker:
        return Worker(role, self.setup, self.env)

    def compile(self, config: Message | None = None, unit: str = "candidate") -> Message:
        """A compile worker's answer, with the `folder` that it was given."""
        folder = tempfile.mkdtemp(dir=self.scratch)
        request = {"type": "compile", "unit": unit, "config": config or {}, "folder": folder}
        with self.start("compile") as worker:
            return {**worker.ask(request), "folder": folder}
