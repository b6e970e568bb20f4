"""The stream to the daemon: one JSON object a line, with descriptors."""

from __future__ import annotations

import array
import contextlib
import json
import os
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

LINK_FD = 3
_MAX_FDS = 250
# Even with every character escaped, a message stays within the 64 KiB of a line.
_TEXT_LIMITS = {"detail": 500, "message": 4000, "log": 8000}

Message = dict[str, Any]


class JobError(Exception):
    """The job is wrong, whatever the config."""

    kind = "job"


class MachineError(Exception):
    """Not the config's fault."""

    kind = "machine"


class Link:
    def __init__(self, fd: int) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fd)
        self._socket.setblocking(True)
        self._received = bytearray()
        self._fds: list[int] = []

    def fileno(self) -> int:
        return self._socket.fileno()

    def has_message(self) -> bool:
        return b"\n" in self._received

    def receive(self) -> tuple[Message, list[int]] | None:
        """None once the stream has closed. The caller owns the descriptors."""
        while not self.has_message():
            if not self._read():
                return None
        line, _, self._received = self._received.partition(b"\n")
        message = json.loads(line)
        count = message.get("fds", 0)
        if count > len(self._fds):
            raise MachineError("a message's descriptors were lost: too many files are open")
        fds, self._fds = self._fds[:count], self._fds[count:]
        return message, fds

    def send(self, message: Message, fds: Sequence[int] = ()) -> None:
        message = {
            key: _fit(value, _TEXT_LIMITS[key]) if key in _TEXT_LIMITS else value
            for key, value in message.items()
        }
        if fds:
            message["fds"] = len(fds)
        line = (json.dumps(message, ensure_ascii=False) + "\n").encode(errors="replace")
        sent = socket.send_fds(self._socket, [line], fds) if fds else 0
        if sent < len(line):
            self._socket.sendall(line[sent:])

    def close(self) -> None:
        """Also closes the descriptors of messages that nobody has asked for yet."""
        self._socket.close()
        while self._fds:
            os.close(self._fds.pop())

    def _read(self) -> bool:
        fds = array.array("i")
        room = socket.CMSG_SPACE(_MAX_FDS * fds.itemsize)
        try:
            data, controls, _, _ = self._socket.recvmsg(1 << 16, room, socket.MSG_CMSG_CLOEXEC)
        except ConnectionError:
            return False
        for _, _, payload in controls:
            fds.frombytes(payload)
        self._fds += fds
        self._received += data
        return bool(data)


def _fit(text: str, limit: int) -> str:
    text = text.replace("\0", " ")
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} ... {text[-limit // 2 :]}"


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def run_and_exit(link: Link, role: Callable[[], None]) -> NoReturn:
    """Leaves without the interpreter's teardown, which takes a framework up to a second."""
    status = 1
    try:
        role()
        status = 0
    except (JobError, MachineError) as error:
        link.send({"type": "error", "kind": error.kind, "message": str(error)})
    except Exception:
        link.send({"type": "error", "kind": "machine", "message": traceback.format_exc()})
    finally:
        flush_output()
        os._exit(status)
