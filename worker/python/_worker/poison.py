"""The poison that uninitialised memory holds, so that an output that is not written cannot pass."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from typing import Any

from isotune._arrays import is_on_gpu, is_tensor, type_name

from . import cuda
from .bits import library_of
from .tolerance import has_inexact_type, widened

_M_PERTURB = -6
# NumPy and glibc each keep up to 7 freed blocks of every size up to about this, and reuse them
# as they are.
_CACHED_BYTES = 1032
_CACHED_BLOCKS = 14


@contextlib.contextmanager
def host_allocations(byte: int) -> Iterator[None]:
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if not mallopt:
        yield
        return
    # glibc fills new blocks with the complement of the low byte, unless the whole value is 0.
    mallopt(_M_PERTURB, 0x100 | (~byte & 0xFF))
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


def numpy_cache(byte: int) -> None:
    """For NumPy's own allocator, whose small blocks `host_allocations` does not reach."""
    numpy = sys.modules["numpy"]
    for size in range(4, _CACHED_BYTES + 1, 4):
        for block in [numpy.empty(size, "u1") for _ in range(_CACHED_BLOCKS)]:
            block.fill(byte)


def fill(byte: int, values: Any) -> Any:
    """Poisons a real array of any strides, and returns it."""
    _bits(values)[...] = _pattern(byte, values)
    return values


def is_poison(byte: int, values: Any) -> Any:
    """Which elements of a tensor or a NumPy array hold it."""
    values = values.real.resolve_neg() if is_tensor(values) else values.real
    if values.itemsize > 8:  # No integer is as wide. The NaN keeps its bits, as far as they fit.
        values = values.astype("float64")
    return _bits(values) == _pattern(byte, values)


def find_gaps(byte: int, any_nan: bool, values: Any) -> Any:
    if any_nan and has_inexact_type(values):
        return widened(values) != widened(values)
    return is_poison(byte, values)


def shows_poison(values: Any) -> bool:
    """Torch's CPU kernels round a NaN to the bfloat16 that has the poison's bits."""
    return type_name(values) != "bfloat16" or is_on_gpu(values)


def _bits(values: Any) -> Any:
    return values.view(getattr(library_of(values), f"int{8 * values.itemsize}"))


def _pattern(byte: int, values: Any) -> int:
    return int.from_bytes(bytes([byte] * values.itemsize), "little", signed=True)


def free_device_blocks(byte: int, context: cuda.Context) -> None:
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
                context.fill(address, block["size"], byte * 0x01010101)
            address += block["size"]
    context.synchronize()
