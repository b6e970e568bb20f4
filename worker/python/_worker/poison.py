"""Makes uninitialised memory read as NaN, so that an output that is not written cannot pass."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Iterator

from . import cuda

_ALL_ONES = 0xFFFFFFFF
_M_PERTURB = -6
# glibc fills new blocks with the complement of the low byte.
_PERTURB_WITH_ONES = 0x100
# NumPy and glibc each keep up to 7 freed blocks of every size up to about this, and reuse them
# as they are.
_CACHED_BYTES = 1032
_CACHED_BLOCKS = 14


@contextlib.contextmanager
def host_allocations(wanted: bool) -> Iterator[None]:
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if not wanted or not mallopt:
        yield
        return
    if numpy := sys.modules.get("numpy"):
        for size in range(4, _CACHED_BYTES + 1, 4):
            for block in [numpy.empty(size, "u1") for _ in range(_CACHED_BLOCKS)]:
                block.fill(0xFF)
    mallopt(_M_PERTURB, _PERTURB_WITH_ONES)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


@contextlib.contextmanager
def torch_allocations() -> Iterator[None]:
    """Torch's deterministic mode fills `torch.empty`. It also makes equal seeds give equal inputs.

    It selects other algorithms, so it is for building the inputs and not for the candidate itself.
    """
    torch = sys.modules.get("torch")
    if not torch or torch.get_deterministic_debug_mode():
        yield
        return
    torch.set_deterministic_debug_mode("warn")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode("default")


def free_device_blocks(context: cuda.Context) -> None:
    """After one call, torch's allocator holds the blocks that it will hand out in the next."""
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized():
        return
    if torch.cuda.get_allocator_backend() != "native":
        return
    for segment in torch.cuda.memory_snapshot():
        # A CUDA graph's pool holds live data in blocks that count as free.
        if any(segment.get("segment_pool_id", ())):
            continue
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "inactive":
                context.fill(address, block["size"], _ALL_ONES)
            address += block["size"]
    context.synchronize()
