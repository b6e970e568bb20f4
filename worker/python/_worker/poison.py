"""Makes uninitialised memory read as NaN, so that an output that is not written cannot pass."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from typing import Any

from isotune._arrays import is_on_gpu, is_tensor, type_name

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
def torch_allocations(policy: Policy) -> Iterator[None]:
    """Torch's deterministic mode fills `torch.empty`. It also makes equal seeds give equal inputs.

    It selects other algorithms, so it is for building the inputs and not for the candidate itself.
    """
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as undo:
        if torch and torch.__version__ >= (2, 6):  # the oldest that the drop-ins support
            undo.enter_context(_poisoning_mode(policy, torch))
        if torch and not torch.get_deterministic_debug_mode():
            torch.set_deterministic_debug_mode("warn")
            undo.callback(torch.set_deterministic_debug_mode, "default")
        yield


def _poisoning_mode(policy: Policy, torch: Any) -> Any:
    """Torch fills floats with an ordinary NaN, which a check would take for a written value."""
    allocators = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)

    class Poisoning(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, call: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            made = call(*args, **(kwargs or {}))
            if torch.compiler.is_compiling() or type(made) is not torch.Tensor:
                return made
            if call in allocators and made.is_floating_point() and made.layout == torch.strided:
                fill(policy, made.detach())
            return made

    return Poisoning()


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


def shows_poison(values: Any) -> bool:
    """Torch's CPU kernels round a NaN to the bfloat16 that has the poison's bits."""
    return type_name(values) != "bfloat16" or is_on_gpu(values)


def _bits(values: Any) -> Any:
    library = sys.modules["torch" if is_tensor(values) else "numpy"]
    return values.view(getattr(library, f"int{8 * values.itemsize}"))


def _pattern(policy: Policy, values: Any) -> int:
    return int.from_bytes(bytes([policy.poison_byte] * values.itemsize), "little", signed=True)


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
