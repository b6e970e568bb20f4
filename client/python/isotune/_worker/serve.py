"""The serve role: import once, then fork a child for each compile and each candidate."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import os
import select
import signal
from typing import NoReturn

from . import cuda, triton_setup
from .imports import imported_packages
from .job import Job
from .link import LINK_FD, JobError, Link, Message, flush_output, run_and_exit
from .precompile import precompile
from .program import Program, seed_generators
from .run import run

_PR_SET_PDEATHSIG = 1
_OMP_PAUSE_HARD = 2
_CACHES = {
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TORCH_EXTENSIONS_DIR": "torch-extensions",
    "HELION_CACHE_DIR": "helion",
    "CUPY_CACHE_DIR": "cupy",
    "NUMBA_CACHE_DIR": "numba",
    "CUDA_CACHE_PATH": "cuda",
    "XDG_CACHE_HOME": "cache",
}


def serve(job: Job, link: Link) -> None:
    program = _import(job)
    seed_generators()
    if job.gpu:
        triton_setup.before_fork(job)
    _end_openmp_threads()
    # A collection in a child would touch, and so copy, every page of the framework's objects.
    gc.freeze()
    gc.enable()
    _Server(program, link).serve()


def _import(job: Job) -> Program:
    os.environ.update({name: os.path.join(job.scratch, leaf) for name, leaf in _CACHES.items()})
    # The file must see its GPU, or `"cuda" if torch.cuda.is_available() else "cpu"` would have
    # it tuned on the CPU. Asked through NVML, that question initialises nothing.
    os.environ["CUDA_VISIBLE_DEVICES"] = job.device.get("uuid", "") if job.gpu else ""
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    # Halves the cost of a context.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    gc.disable()
    program = Program(job)
    # A function may import these itself. They must be there before it runs, to be seeded.
    for name in sorted(imported_packages(job) & {"numpy", "torch", "triton"}):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    if job.gpu and cuda.is_initialised():
        raise JobError(cuda.initialised_too_early(job))
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return program


def _end_openmp_threads() -> None:
    """libgomp waits for ever, in a forked child, for the threads that it had before."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line.split(maxsplit=5)[-1].strip() for line in maps if "/libgomp" in line}
    for path in paths:
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(path).omp_pause_resource_all(_OMP_PAUSE_HARD)


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _next_ended() -> int | None:
    try:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return None
    return ended.si_pid if ended else None


class _Server:
    def __init__(self, program: Program, link: Link) -> None:
        self._program = program
        self._link = link
        self._pid = os.getpid()
        self._children: dict[int, int] = {}  # from the daemon's id to the pid
        self._wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def serve(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._wakeup[1], warn_on_full_buffer=False)
        self._link.send({"type": "ready"})
        try:
            while self._step():
                pass
        finally:
            for pid in self._children.values():
                _kill_group(pid)

    def _step(self) -> bool:
        if not self._link.has_message():
            poll = select.poll()
            poll.register(self._link, select.POLLIN)
            poll.register(self._wakeup[0], select.POLLIN)
            if self._wakeup[0] in dict(poll.poll()):
                os.read(self._wakeup[0], 4096)
                self._reap()
                return True
        received = self._link.receive()
        if received is None:
            return False
        request, fds = received
        if request["type"] == "fork":
            self._fork(request, fds)
        elif request["type"] == "kill" and request["id"] in self._children:
            _kill_group(self._children[request["id"]])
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
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != self._pid:
            os._exit(1)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._link.close()
        os.dup2(stream, LINK_FD, inheritable=False)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.set_blocking(2, True)
        for fd in (stream, output, *self._wakeup):
            os.close(fd)
        os.environ["CUDA_VISIBLE_DEVICES"] = request.get("visible") or ""
        link = Link(LINK_FD)
        role = precompile if request["role"] == "compile" else run
        run_and_exit(link, lambda: role(self._program, link))
