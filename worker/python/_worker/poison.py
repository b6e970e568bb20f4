"""Makes uninitialised memory read as NaN, so that an output that is not written cannot pass."""

from __future__ import annotations

import contextlib
import ctypes
import math
import sys
from collections.abc import Iterator
from typing import Any

from isotune._arrays import is_tensor, storage_bytes

from . import cuda
from .policy import Policy

_M_PERTURB = -6
# NumPy and glibc each keep up to 7 freed blocks of every size up to about this, and reuse them
# as they are.
_CACHED_BYTES = 1032
_CACHED_BLOCKS = 14


@contextlib.contextmanager
def host_allocations(policy: Policy, wanted: bool) -> Iterator[None]:
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if not wanted or not mallopt:
        yield
        return
    if numpy := sys.modules.get("numpy"):
        for size in range(4, _CACHED_BYTES + 1, 4):
            for block in [numpy.empty(size, "u1") for _ in range(_CACHED_BLOCKS)]:
                block.fill(policy.poison_byte)
    # glibc fills new blocks with the complement of the low byte, unless the whole value is 0.
    mallopt(_M_PERTURB, 0x100 | (~policy.poison_byte & 0xFF))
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


def fill(policy: Policy, tensor: Any) -> Any:
    """Poisons a float tensor of any strides, and returns it."""
    _bits(tensor).fill_(_pattern(policy, tensor))
    return tensor


def is_poison(policy: Policy, values: Any) -> Any:
    """Which elements of a tensor or a NumPy array hold the poison."""
    values = values.real.resolve_neg() if is_tensor(values) else values.real
    if values.itemsize > 8:  # No integer is as wide. The NaN keeps its bits, as far as they fit.
        values = values.astype("float64")
    return _bits(values) == _pattern(policy, values)


def _bits(values: Any) -> Any:
    library = sys.modules["torch" if is_tensor(values) else "numpy"]
    return values.view(getattr(library, f"int{8 * values.itemsize}"))


def _pattern(policy: Policy, values: Any) -> int:
    return int.from_bytes(bytes([policy.poison_byte] * values.itemsize), "little", signed=True)


def replace_torchs_fill(policy: Policy, tensor: Any) -> None:
    """Poisons a storage that is all NaN, as `torch_allocations` leaves one.

    Torch's NaN is an ordinary one, which a check would take for a value that was written.
    """
    content = storage_bytes(tensor)
    if tensor.is_floating_point() and len(content) and len(content) % tensor.itemsize == 0:
        values = content.view(tensor.dtype)
        if tensor.itemsize > 1 and math.isnan(values[0].item()) and values.isnan().all():
            fill(policy, values)


def free_device_blocks(policy: Policy, context: cuda.Context) -> None:
    """Poisons torch's cached blocks: after one call, those that it will hand out in the next."""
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
                context.fill(address, block["size"], policy.poison_byte * 0x01010101)
            address += block["size"]
    context.synchronize()
