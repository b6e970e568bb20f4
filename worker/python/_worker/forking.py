"""Forks children at the daemon's request, and reports their ends."""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import socket
from collections.abc import Callable, Mapping
from typing import NoReturn

from .link import LINK_FD, JobError, Link, MachineError, Message, flush_output, run_and_exit

Role = Callable[[Link], None]

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans(wanted: bool) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(wanted))


def start_deputy(link: Link, role: Role) -> Link:
    """Forks a process that will be a Forker too, and waits until it is ready."""
    ours, theirs = socket.socketpair()
    parent = os.getpid()
    flush_output()
    if os.fork() == 0:
        ours.close()
        link.close()
        _play(role, parent, theirs.detach())
    theirs.close()
    deputy = Link(ours.detach())
    died = ({"message": "the compiling interpreter died"},)
    while (message := (deputy.receive() or died)[0]).get("type") == "read":
        link.send(message)
    if message.get("type") != "ready":
        raise (JobError if message.get("kind") == "job" else MachineError)(message["message"])
    return deputy


class Forker:
    def __init__(self, link: Link, roles: Mapping[str, Role], deputy: Link | None = None) -> None:
        """The deputy forks the children whose role is not among `roles`."""
        self._link = link
        self._roles = roles
        self._deputy = deputy
        self._pid = os.getpid()
        self._children: dict[int, int] = {}  # from the daemon's id to the pid
        self._wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def serve(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._wakeup[1], warn_on_full_buffer=False)
        self._link.send({"type": "ready"})
        links = [link for link in (self._deputy, self._link) if link]
        try:
            while self._step(links):
                pass
        finally:
            for pid in self._children.values():
                _kill_group(pid)

    def _step(self, links: list[Link]) -> bool:
        ready = [link for link in links if link.has_message()]
        if not ready:
            poll = select.poll()
            for fd in (*(link.fileno() for link in links), self._wakeup[0]):
                poll.register(fd, select.POLLIN)
            readable = dict(poll.poll())
            if self._wakeup[0] in readable:
                os.read(self._wakeup[0], 4096)
                self._reap()
                return True
            ready = [link for link in links if link.fileno() in readable]
        received = ready[0].receive()
        if received is None:
            return False
        message, fds = received
        if ready[0] is self._deputy:
            self._link.send(message)
        elif message["type"] == "fork" and message["role"] in self._roles:
            self._fork(message, fds)
        elif message["type"] == "kill" and message["id"] in self._children:
            _kill_group(self._children[message["id"]])
        elif self._deputy:
            self._deputy.send(message, fds)
        for fd in fds:
            os.close(fd)
        return True

    def _reap(self) -> None:
        """Also the orphans of children, which this process inherits."""
        ids = {pid: child_id for child_id, pid in self._children.items()}
        while pid := _next_ended():
            if pid in ids:
                # Until it is reaped, no other process can get the number of its group.
                _kill_group(pid)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if pid in ids:
                del self._children[ids[pid]]
                ending = {"status": max(code, 0), "signal": max(-code, 0)}
                self._link.send({"type": "exited", "id": ids.pop(pid), **ending})

    def _fork(self, request: Message, fds: list[int]) -> None:
        if request["role"] == "serve":
            # What a job's server leaves behind must go to the daemon, which ends it.
            adopt_orphans(False)
        flush_output()
        try:
            pid = os.fork()
        except OSError:
            pid = -1
        if pid == 0:
            try:
                self._become_child(request, *fds)
            finally:
                os._exit(1)
        if pid > 0:
            self._children[request["id"]] = pid
            # Both sides do this, so that the group exists whichever runs first.
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
        self._link.send({"type": "forked", "id": request["id"], "pid": pid})

    def _become_child(self, request: Message, stream: int, output: int) -> NoReturn:
        os.setpgid(0, 0)
        adopt_orphans(True)  # so that all it starts counts against its limits
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for link in filter(None, (self._link, self._deputy)):
            link.close()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.set_blocking(2, True)
        for fd in (output, *self._wakeup):
            os.close(fd)
        os.environ["CUDA_VISIBLE_DEVICES"] = request.get("visible") or ""
        _play(self._roles[request["role"]], self._pid, stream)


def _play(role: Role, parent: int, stream: int) -> NoReturn:
    """In a new child, which dies with its parent."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)
    os.dup2(stream, LINK_FD, inheritable=False)
    os.close(stream)
    link = Link(LINK_FD)
    run_and_exit(link, lambda: role(link))


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _next_ended() -> int | None:
    try:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return None
    return ended.si_pid if ended else None
