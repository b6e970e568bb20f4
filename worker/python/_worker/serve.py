"""The serve role: import once, then fork a child for each compile and each candidate.

    server ──> run children
       ├─────> deputy ──> compile children
       └─────> servers of other jobs, if it is a preload

No process can use CUDA once its parent has called the driver, even in vain. Getting ready to
compile makes such calls, which is why the deputy does it and the server never does.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from . import cuda, frameworks
from .allocations import allocations
from .forking import Forker, adopt_orphans, start_deputy
from .imports import imported_packages
from .job import Job
from .link import LINK_FD, JobError, Link, Message, flush_output
from .precompile import precompile
from .program import FunctionProgram, LateProgram, Program, import_source, seed_generators
from .reads import search_path, watch_reads
from .run import run
from .stand_in import StandIn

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


def serve(setup: Message, link: Link, stand_in: StandIn | None = None) -> None:
    """`stand_in` is that of the preload, if this process was forked from one."""
    job = Job.of(setup)
    adopt_orphans(True)
    if job.gpu and not stand_in:
        stand_in = StandIn(job.device)
    program = _import(job, setup, link, stand_in)
    seed_generators()
    if job.gpu:
        frameworks.before_fork(job)

    def fork_compiles(own: Link) -> None:
        program.before_compiles()
        _settle()
        Forker(own, {"compile": lambda child: precompile(program, child)}).serve()

    def run_on_the_gpu(child: Link) -> None:
        if stand_in:
            stand_in.retire()
        run(program, child)

    def serve_another(child: Link) -> None:
        if received := child.receive():
            serve(received[0], child, stand_in)

    _settle()
    deputy = start_deputy(link, fork_compiles)
    Forker(link, {"run": run_on_the_gpu, "serve": serve_another}, deputy).serve()


def _import(job: Job, setup: Message, link: Link, stand_in: StandIn | None) -> Program:
    chosen = setup["job"].get("environment", {})
    for name in _CACHES.keys() - chosen.keys():
        os.environ[name] = os.path.join(job.scratch, _CACHES[name])
    # The file must see its GPU, or one that asks the driver would choose to be tuned on the CPU.
    os.environ["CUDA_VISIBLE_DEVICES"] = job.device.get("uuid", "") if job.gpu else ""
    # Torch asks while it is imported, before the stand-in can answer. NVML initialises nothing.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    # Halves the cost of a context.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    search_path()  # noted before the job can change it
    if setup.get("report_reads"):
        watch_reads(job, _CACHES)
    gc.disable()
    try:
        with allocations.importing(job.policy.poison_byte, on_host=not job.gpu):
            module = None if setup.get("late") else import_source(job)
    except JobError:
        # It may have wanted more of the GPU than a stand-in can give.
        if stand_in and (stand_in.was_asked or cuda.is_initialised()):
            _start_again_without_importing(setup)
        raise
    # A function may import these itself. They must be there before it runs, to be seeded.
    for name in sorted(imported_packages(job) & {"numpy", "torch", "triton"}):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    # The files that isotune's own tuners send name a kind of program in place of a function.
    kind = getattr(module, job.function, None)
    if isinstance(kind, type) and issubclass(kind, Program):
        program = kind.open(job, link)
    else:
        program = FunctionProgram(job, module) if module else LateProgram(job, None)
    if job.gpu and cuda.is_initialised():
        if type(program) is not FunctionProgram:
            raise JobError("a module that the workers must import starts the CUDA driver")
        _start_again_without_importing(setup)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return program


def _start_again_without_importing(setup: Message) -> NoReturn:
    fd = os.memfd_create("setup", 0)
    with open(fd, "w", closefd=False) as file:
        json.dump({**setup, "late": True}, file)
    os.set_inheritable(LINK_FD, True)
    flush_output()
    boot = Path(__file__).parents[1] / "_boot.py"
    os.execv(sys.executable, [sys.executable, str(boot), "serve", str(fd)])


def _settle() -> None:
    """Makes this process fit to fork from."""
    # libgomp waits for ever, in a forked child, for the threads that it had before.
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line.split(maxsplit=5)[-1].strip() for line in maps if "/libgomp" in line}
    for path in paths:
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(path).omp_pause_resource_all(_OMP_PAUSE_HARD)
    # A collection in a child would touch, and so copy, every page of the framework's objects.
    gc.freeze()
    gc.enable()
