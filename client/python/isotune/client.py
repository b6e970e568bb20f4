"""The socket protocol, for jobs that are objects and for look-ups that start no process."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import socket
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _sockets, _variables
from .commands import Answer, to_json
from .errors import BadJobError, DaemonError, Error, error_for

Progress = Callable[[Answer], None]

_MISSING_FILES = 5
_UPLOAD_BYTES = 4 << 20
# The command's options that change the job, and the member that each goes into.
_JOB_OPTIONS = {
    **dict.fromkeys(("candidates", "seconds", "patience"), "budget"),
    **dict.fromkeys(("strategy", "seed"), "search"),
    **dict.fromkeys(("compile_seconds", "run_seconds", "wait_seconds"), "timeouts"),
}


class Client:
    """Each request has a connection of its own, so threads may share a client.

    `timeout` is the longest silence, in seconds. A client does not start the daemon.
    """

    def __init__(
        self, socket: str | os.PathLike[str] | None = None, timeout: float | None = None
    ) -> None:
        self._socket = os.fspath(socket) if socket else os.environ.get("ISOTUNE_SOCKET")
        self._timeout = timeout

    def call(
        self,
        method: str,
        params: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> Answer:
        """Any method of the protocol. An error answer is raised."""
        with contextlib.closing(self._connect()) as connection:
            return connection.call(method, params or {}, progress)

    def tune(
        self,
        job: Mapping[str, Any],
        files: Mapping[str, str | bytes],
        progress: Progress | None = None,
        **params: Any,
    ) -> Answer:
        """`files` holds the source and all that it needs, by name.

        Options are the protocol's, and those of `isotune.tune` that change the job: `problem`,
        `candidates=50` and the like.
        """
        job = dict(job)
        if isinstance(job.get("workload"), (str, os.PathLike)):
            raise BadJobError("workload: give the list itself; only isotune.tune reads a file")
        if (limit := params.pop("max_configs", None)) is not None:
            job["max_configs"] = limit
        if problem := params.pop("problem", None):
            if any(problem.keys() & entry["problem"].keys() for entry in job.get("workload", [])):
                job = {key: job[key] for key in job if key not in ("workload", "max_configs")}
            if unknown := problem.keys() - job.get("problem", {}).keys():
                raise BadJobError(f"problem: the job has no constant {min(unknown)}")
            job["problem"] = {**job["problem"], **problem}
        for name in params.keys() & _JOB_OPTIONS.keys():
            if (value := params.pop(name)) is not None:
                job[_JOB_OPTIONS[name]] = {**job.get(_JOB_OPTIONS[name], {}), name: value}
        with contextlib.closing(self._connect()) as connection:
            return connection.call_about("tune", job, files, params, progress)

    def best(self, name: str, problem: Mapping[str, Any] | None = None, **params: Any) -> Answer:
        """Your newest result of that name, whether or not its source has changed since."""
        return self.call("best", {**_naming(name, problem), **params})

    def results(self, name: str, problem: Mapping[str, Any] | None = None, **params: Any) -> Answer:
        """As `best`, with every one of the job's `candidates`."""
        with contextlib.closing(self._connect()) as connection:
            return connection.results({**_naming(name, problem), **params})

    def watch(self, job_id: str, progress: Progress | None = None) -> Answer:
        """Waits for a running job."""
        return self.call("watch", {"job": job_id}, progress)

    def cancel(self, job_id: str) -> Answer:
        return self.call("cancel", {"job": job_id})

    def status(self) -> Answer:
        return self.call("status")

    def ping(self) -> Answer:
        return self.call("ping")

    def _connect(self) -> Connection:
        if self._socket:
            return Connection([self._socket], self._timeout)
        return Connection(_sockets.defaults(), self._timeout, nearby=True)


class Connection:
    """To the first of `paths` that answers, for one request at a time."""

    def __init__(
        self, paths: Sequence[str], timeout: float | None = None, nearby: bool = False
    ) -> None:
        reasons = []
        for path in paths:
            self._socket = socket.socket(socket.AF_UNIX)
            try:
                self._socket.connect(path)
                if nearby and not _sockets.is_in_our_container(self._socket):
                    raise OSError("not in this container")
            except OSError as error:
                self._socket.close()
                reasons.append(f"{path} ({error.strerror or error})")
            else:
                self._socket.settimeout(timeout)
                self._lines = self._socket.makefile("rb")
                return
        raise DaemonError(f"no daemon answers at {' or '.join(reasons)}")

    def abandon(self) -> None:
        """For a forked child, where a thread that is gone may hold the lock that `close` needs."""
        os.close(self._socket.detach())

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def call(
        self,
        method: str,
        params: Mapping[str, Any],
        progress: Progress | None = None,
        fds: Sequence[int] = (),
    ) -> Answer:
        params = {**params, "fds": len(fds)} if fds else dict(params)
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        line = to_json(request).encode() + b"\n"
        try:
            sent = socket.send_fds(self._socket, [line[:1]], fds) if fds else 0
            self._socket.sendall(line[sent:])
        except ConnectionError:
            pass  # A request that is too large is refused early, with a reason to read.
        except OSError as error:
            raise DaemonError(f"cannot send to the daemon: {error}") from error
        while "id" not in (message := self._read()):
            if progress and message.get("method") == "progress":
                progress(message["params"])
        if refusal := message.get("error"):
            raise error_for(refusal["code"], refusal["message"], refusal.get("data"))
        return dict(message["result"])

    def call_about(
        self,
        method: str,
        job: Mapping[str, Any],
        files: Mapping[str, str | bytes],
        params: Mapping[str, Any],
        progress: Progress | None = None,
        fds: Sequence[int] = (),
    ) -> Answer:
        """A method that names a job. Files are uploaded only if the daemon asks for them."""
        contents = {
            name: content.encode() if isinstance(content, str) else content
            for name, content in files.items()
        }
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        request = {
            "job": dict(job),
            "files": {name: {"sha256": digest} for name, digest in digests.items()},
            "watch": progress is not None,
            **_surroundings(),
            **params,
        }
        try:
            return self.call(method, request, progress, fds)
        except Error as error:
            if error.code != _MISSING_FILES:
                raise
            missing = error.data["missing"]
        by_digest = {digests[name]: content for name, content in contents.items()}
        for digest in missing:
            self._upload(digest, by_digest[digest])
        return self.call(method, request, progress, fds)

    def results(self, params: Mapping[str, Any]) -> Answer:
        """With the candidates of all pages."""
        answer = self.call("results", params)
        while (after := answer.pop("next", None)) is not None:
            page = self.call("results", {"job": answer["job"], "after": after})
            answer["candidates"] += page["candidates"]
            answer["next"] = page.get("next")
        return answer

    def _upload(self, digest: str, content: bytes) -> None:
        for offset in range(0, max(len(content), 1), _UPLOAD_BYTES):
            end = offset + _UPLOAD_BYTES
            piece = base64.b64encode(content[offset:end]).decode()
            place = {"sha256": digest, "offset": offset, "last": end >= len(content)}
            self.call("upload", {**place, "base64": piece})

    def _read(self) -> Answer:
        try:
            line = self._lines.readline()
            if not line.endswith(b"\n"):
                raise DaemonError("the daemon closed the connection without an answer")
            return dict(json.loads(line))
        except (OSError, TypeError, ValueError) as error:
            raise DaemonError(f"cannot read the daemon's answer: {error}") from error


def _naming(name: str, problem: Mapping[str, Any] | None) -> dict[str, Any]:
    return {"name": name, "problem": dict(problem)} if problem else {"name": name}


def _surroundings() -> dict[str, Any]:
    devices = {"visible_devices": "CUDA_VISIBLE_DEVICES", "device_order": "CUDA_DEVICE_ORDER"}
    return {
        "environment": _variables.for_workers(),
        **{key: os.environ[name] for key, name in devices.items() if name in os.environ},
    }
