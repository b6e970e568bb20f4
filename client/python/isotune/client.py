"""The socket protocol, for jobs that are objects and for look-ups that start no process."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import site
import socket
import stat
from collections.abc import Callable, Mapping
from typing import IO, Any

from .commands import Answer, to_json
from .errors import DaemonError, Error, error_for

_MISSING_FILES = 5
_UPLOAD_BYTES = 4 << 20
# As client/environment.c has them.
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PYTHONPATH")
_OTHER_VARIABLES = (
    *("CC", "CXX", "CUDA_HOME", "CUDA_PATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX"),
    *("PYENV_ROOT", "PYENV_VERSION", "PYTHONNOUSERSITE"),
    *("TRITON_PTXAS_PATH", "TRITON_LIBCUDA_PATH"),
)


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
        progress: Callable[[Answer], None] | None = None,
    ) -> Answer:
        """Any method of the protocol. An error answer is raised."""
        with self._connect() as connection, connection.makefile("rb") as lines:
            return _exchange(connection, lines, method, params or {}, progress)

    def tune(
        self,
        job: Mapping[str, Any],
        files: Mapping[str, str | bytes],
        progress: Callable[[Answer], None] | None = None,
        **params: Any,
    ) -> Answer:
        """`files` holds the source and all that it needs, by name."""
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
            return self.call("tune", request, progress)
        except Error as error:
            if error.code != _MISSING_FILES:
                raise
            missing = error.data["missing"]
        by_digest = {digests[name]: content for name, content in contents.items()}
        for digest in missing:
            self._upload(digest, by_digest[digest])
        return self.call("tune", request, progress)

    def best(self, name: str, problem: Mapping[str, Any] | None = None, **params: Any) -> Answer:
        """Your newest result of that name, whether or not its source has changed since."""
        return self.call("best", {**_naming(name, problem), **params})

    def results(self, name: str, problem: Mapping[str, Any] | None = None, **params: Any) -> Answer:
        """As `best`, with every one of the job's `candidates`."""
        answer = self.call("results", {**_naming(name, problem), **params})
        while (after := answer.pop("next", None)) is not None:
            page = self.call("results", {"job": answer["job"], "after": after})
            answer["candidates"] += page["candidates"]
            answer["next"] = page.get("next")
        return answer

    def watch(self, job_id: str, progress: Callable[[Answer], None] | None = None) -> Answer:
        """Waits for a running job."""
        return self.call("watch", {"job": job_id}, progress)

    def cancel(self, job_id: str) -> Answer:
        return self.call("cancel", {"job": job_id})

    def status(self) -> Answer:
        return self.call("status")

    def ping(self) -> Answer:
        return self.call("ping")

    def _upload(self, digest: str, content: bytes) -> None:
        """The pieces of a file must come on one connection."""
        with self._connect() as connection, connection.makefile("rb") as lines:
            for offset in range(0, max(len(content), 1), _UPLOAD_BYTES):
                end = offset + _UPLOAD_BYTES
                piece = {
                    "sha256": digest,
                    "offset": offset,
                    "base64": base64.b64encode(content[offset:end]).decode(),
                    "last": end >= len(content),
                }
                _exchange(connection, lines, "upload", piece, None)

    def _connect(self) -> socket.socket:
        reasons = []
        for path in [self._socket] if self._socket else _default_sockets():
            connection = socket.socket(socket.AF_UNIX)
            try:
                connection.connect(path)
            except OSError as error:
                connection.close()
                reasons.append(f"{path} ({error.strerror or error})")
            else:
                connection.settimeout(self._timeout)
                return connection
        raise DaemonError(f"no daemon answers at {' or '.join(reasons)}")


def _exchange(
    connection: socket.socket,
    lines: IO[bytes],
    method: str,
    params: Mapping[str, Any],
    progress: Callable[[Answer], None] | None,
) -> Answer:
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": dict(params)}
    try:
        connection.sendall(to_json(request).encode() + b"\n")
    except ConnectionError:
        pass  # A request that is too large is refused early, with a reason to read.
    except OSError as error:
        raise DaemonError(f"cannot send to the daemon: {error}") from error
    while "id" not in (message := _read(lines)):
        if progress and message.get("method") == "progress":
            progress(message["params"])
    if refusal := message.get("error"):
        raise error_for(refusal["code"], refusal["message"], refusal.get("data"))
    return dict(message["result"])


def _read(lines: IO[bytes]) -> Answer:
    try:
        line = lines.readline()
        if not line.endswith(b"\n"):
            raise DaemonError("the daemon closed the connection without an answer")
        return dict(json.loads(line))
    except (OSError, TypeError, ValueError) as error:
        raise DaemonError(f"cannot read the daemon's answer: {error}") from error


def _naming(name: str, problem: Mapping[str, Any] | None) -> dict[str, Any]:
    return {"name": name, "problem": dict(problem)} if problem else {"name": name}


def _surroundings() -> dict[str, Any]:
    devices = {"visible_devices": "CUDA_VISIBLE_DEVICES", "device_order": "CUDA_DEVICE_ORDER"}
    passed = {name: os.environ[name] for name in _OTHER_VARIABLES if name in os.environ}
    for name in os.environ.keys() & _SEARCH_PATHS:
        folders = os.environ[name].split(":")
        passed[name] = ":".join(folder and os.path.join(os.getcwd(), folder) for folder in folders)
    return {
        # Workers have another HOME, and would miss what `pip install --user` put under this one.
        "environment": {**passed, "PYTHONUSERBASE": site.getuserbase()},
        **{key: os.environ[name] for key, name in devices.items() if name in os.environ},
    }


def _default_sockets() -> list[str]:
    """The system service's, then the user's own, as common/paths.c names them."""
    name = "isotune"
    if state := os.environ.get("ISOTUNE_STATE"):
        name = hashlib.sha256(os.fsencode(os.path.realpath(state))).hexdigest()[:16]
    folders = [f"/tmp/isotune-{os.geteuid()}"]
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        folders.insert(0, os.path.join(runtime, "isotune"))
    system = os.environ.get("ISOTUNE_SYSTEM_SOCKET") or "/run/isotune/isotune.sock"
    return [system, *(f"{folder}/{name}.sock" for folder in folders if _is_own(folder))]


def _is_own(folder: str) -> bool:
    """Whether no other user could have put a socket there."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    is_folder = stat.S_ISDIR(status.st_mode)
    return is_folder and status.st_uid == os.geteuid() and not status.st_mode & 0o022
