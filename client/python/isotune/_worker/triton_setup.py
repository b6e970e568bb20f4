"""Triton's fixed costs, paid as early as each can be. It is best effort, as it leans on
Triton's insides.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
import threading
from collections.abc import Callable

from .job import Job


def in_use() -> bool:
    return "triton" in sys.modules and "torch" in sys.modules


def before_fork(job: Job) -> None:
    """Nothing here initialises CUDA."""
    if not in_use():
        return
    with contextlib.suppress(Exception):
        backend = importlib.import_module("triton.backends.nvidia.driver")
        compiler = importlib.import_module("triton.backends.nvidia.compiler")
        cache = importlib.import_module("triton.runtime.cache")
        _side_by_side(
            # Builds a C module with gcc.
            lambda: sys.modules["triton"].runtime.driver.set_active(backend.CudaDriver()),
            # Hashes the whole compiler.
            lambda: cache.triton_key(),
            lambda: compiler.get_ptxas_version(job.device["compute_capability"]),
            lambda: importlib.import_module("triton.compiler.code_generator"),
            # Operations on the compile child's meta tensors import this, and with it SymPy.
            lambda: importlib.import_module("torch.fx.experimental.symbolic_shapes"),
        )


def before_slot(set_phase: Callable[[str], None]) -> None:
    """Also tells `set_phase` when Triton starts to compile a kernel, and when it has loaded it."""
    if not in_use():
        return
    triton = sys.modules["triton"]
    with contextlib.suppress(Exception):
        triton.knobs.runtime.kernel_load_end_hook.add(lambda *_: set_phase("launch"))
        # Triton's own hook for this fails on constants that JSON cannot hold.
        compile_kernel = triton.JITFunction._do_compile

        def announce_and_compile(*arguments: object, **options: object) -> object:
            set_phase("compile")
            return compile_kernel(*arguments, **options)

        triton.JITFunction._do_compile = announce_and_compile
        # Asks the driver for clock rates, which takes milliseconds, and keeps the answer.
        importlib.import_module("triton.compiler.compiler").max_shared_mem(0)


def _side_by_side(*steps: Callable[[], object]) -> None:
    def attempt(step: Callable[[], object]) -> None:
        with contextlib.suppress(Exception):
            step()

    threads = [threading.Thread(target=attempt, args=(step,)) for step in steps]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
