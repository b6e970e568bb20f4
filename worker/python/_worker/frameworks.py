"""The fixed costs of torch and Triton, each paid as early as it can be."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable

from .job import Job
from .link import JobError, MachineError
from .tolerance import Tolerance, plainly_close


def uses_triton() -> bool:
    return "triton" in sys.modules and "torch" in sys.modules


def before_fork(job: Job) -> None:
    if uses_triton():
        from isotune._internals import triton

        triton.pay_fixed_costs(job.device["compute_capability"])


def before_slot(set_phase: Callable[[str], None], on_compiled: Callable[[], None]) -> None:
    """Starts torch on the GPU, in a run child that has its context and waits for the slot."""
    torch = sys.modules.get("torch")
    if not torch or not torch.backends.cuda.is_built():
        return
    from isotune._internals.torch import count_one_gpu

    # There is a context now, so the runtime can count the devices sooner than NVML can.
    os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)
    if not torch.cuda.is_available():
        raise JobError(
            f"torch {torch.__version__} finds no GPU although the driver does: it needs a newer one"
        )
    count_one_gpu()
    try:
        torch.cuda.init()
        _load_kernels()
    except RuntimeError as error:
        raise MachineError(f"torch cannot use the GPU: {error}") from error
    if uses_triton():
        from isotune._internals import triton

        # Without this a compile has a launch's deadline, which is no reason to refuse the job.
        with contextlib.suppress(AttributeError):
            triton.watch_compiles(set_phase, on_compiled)


def _load_kernels() -> None:
    """The first use of each of torch's modules takes milliseconds, so use them on a few bytes."""
    torch = sys.modules["torch"]
    values = torch.ones(16, device="cuda")
    for got, expected in ((values.half(), values), (values.cpu(), values.cpu())):
        bool(plainly_close(got, expected, Tolerance(1.0, 1.0)).all())
    values.view(torch.int32).equal(values.clone().view(torch.int32))
    canaries = values.view(torch.uint8)
    torch.cat([canaries[:16].fill_(1), canaries[-16:]]).cpu()
    torch.cuda.memory_snapshot()


def release_memory(job: Job) -> None:
    """Frees the frameworks' cached GPU memory, which the next holder of the slot may need."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        if torch.cuda.memory_reserved() > job.policy.idle_bytes:
            torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()
