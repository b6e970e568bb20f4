"""Torch's fixed costs in a run child, paid before it takes the GPU slot."""

from __future__ import annotations

import os
import sys

from . import cuda
from .compare import first_difference
from .job import Job
from .link import JobError, MachineError

_KEPT_SHARE_OF_MEMORY = 1 / 64


def before_slot(job: Job) -> None:
    torch = sys.modules.get("torch")
    if not torch or not torch.backends.cuda.is_built():
        return
    # There is a context now, so the runtime can count the devices sooner than NVML can.
    os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)
    if not torch.cuda.is_available():
        raise JobError(
            f"torch {torch.__version__} finds no GPU although the driver does: either it needs a "
            f"newer driver, or {cuda.initialised_too_early(job)}"
        )
    torch.cuda._cached_device_count = 1
    try:
        torch.cuda.init()
        _load_kernels()
    except RuntimeError as error:
        raise MachineError(f"torch cannot use the GPU: {error}") from error


def _load_kernels() -> None:
    """The first use of each of torch's modules takes milliseconds, so use them on a few bytes."""
    torch = sys.modules["torch"]
    values = torch.randn(16, device="cuda")
    first_difference(values.half(), values.fill_(1), (1.0, 1.0))
    first_difference(values.cpu(), values.cpu(), (1.0, 1.0))
    values.view(torch.int32).equal(values.clone().view(torch.int32))
    torch.cuda.memory_snapshot()


def release_memory(job: Job) -> None:
    """The next holder of the slot may need it all."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        if torch.cuda.memory_reserved() > _KEPT_SHARE_OF_MEMORY * job.device["memory_bytes"]:
            torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()
