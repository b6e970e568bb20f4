"""A callable's outputs in plain form, and the parcel that carries the reference's.

The parcel's description is a pickle of the outputs, with a Block in place of each array.
"""

from __future__ import annotations

import array
import contextlib
import dataclasses
import numbers
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from isotune import running
from isotune._arrays import is_cupy, is_numpy, is_tensor, tensor_bytes, type_name
from isotune._parcels import Reader, Span, Writer

from .policy import Policy
from .tolerance import Survey

SCALARS = frozenset({int, float, complex, bool, str, bytes, type(None)})
# Arrays are surveyed and compared in pieces, since each step makes a temporary of doubles.
CHUNK_ELEMENTS = 1 << 23
# Up to this size, a copy to the host costs less than launching kernels, and starts no threads.
HOST_ELEMENTS = 1 << 15
# Up to this size, the host surveys a tensor sooner than the GPU loads the kernels for it.
_SURVEYED_ON_HOST = 1 << 21


class UncheckableError(TypeError):
    """The callable returned something that cannot be compared."""


@dataclasses.dataclass(frozen=True)
class Block:
    """Stands for an array whose elements are in the parcel."""

    from_torch: bool
    type: str
    shape: tuple[int, ...]
    span: Span
    survey: Survey


def plain(value: Any) -> Any:
    """Nested lists and dicts of scalars, tensors and NumPy arrays."""
    if type(value) in SCALARS:
        return value
    if running.is_scratch(value):
        return None
    if is_tensor(value):
        dense = value.layout == sys.modules["torch"].strided
        return value.detach() if dense else value.detach().to_dense()
    if is_cupy(value):
        return value.get()
    if hasattr(value, "__array__") and "numpy" in sys.modules:
        converted = sys.modules["numpy"].asarray(value)
        return converted if converted.dtype.kind in "biufc" else plain(converted.tolist())
    if isinstance(value, (list, tuple, range)):
        return list(value) if SCALARS.issuperset(map(type, value)) else list(map(plain, value))
    if isinstance(value, Mapping):
        return {key if type(key) in SCALARS else repr(key): plain(value[key]) for key in value}
    if isinstance(value, (array.array, memoryview)):
        return value.tolist()
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, (set, frozenset)):
        return plain(sorted(value, key=repr))
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if dataclasses.is_dataclass(value):
        return plain(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        )
    raise UncheckableError(
        f"the callable returned a value of type {type(value).__name__}, which cannot be checked; "
        "return its outputs: tensors, arrays, numbers, or lists, tuples and dicts of them"
    )


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from (part,) if type(part) in SCALARS else leaves(part)
    else:
        yield value


def seal(policy: Policy, outputs: dict[str, Any]) -> list[int]:
    """The caller owns the descriptors."""
    with contextlib.closing(Writer(list(filter(_stays_on_gpu, leaves(outputs))))) as writer:
        return writer.seal(pickle.dumps(_write_arrays(policy, outputs, writer)))


class Reference:
    def __init__(self, fds: Sequence[int]) -> None:
        self._reader = Reader(fds)
        self.outline: dict[str, Any] = pickle.loads(self._reader.description)

    def elements(self, block: Block) -> Any:
        """Flat, and not copied."""
        if not block.from_torch:
            return sys.modules["numpy"].frombuffer(self._reader.host_bytes(block.span), block.type)
        kind = getattr(sys.modules["torch"], block.type)
        content = self._reader.tensor(block.span)
        return content.view(kind) if len(content) else content.new_empty(0, dtype=kind)


def _stays_on_gpu(value: Any) -> bool:
    return is_tensor(value) and value.is_cuda and value.numel() > HOST_ELEMENTS


def _write_arrays(policy: Policy, value: Any, writer: Writer) -> Any:
    if isinstance(value, list):
        return [_write_arrays(policy, part, writer) for part in value]
    if isinstance(value, dict):
        return {key: _write_arrays(policy, part, writer) for key, part in value.items()}
    if not is_tensor(value) and not is_numpy(value):
        return value
    flat = value.reshape(-1)
    if is_tensor(flat):
        span = writer.add_tensor(tensor_bytes(flat if _stays_on_gpu(flat) else flat.cpu()))
        flat = flat if len(flat) > _SURVEYED_ON_HOST else flat.cpu()
    else:
        span = writer.add_bytes(flat.tobytes())
    survey = Survey()
    for start in range(0, len(flat), CHUNK_ELEMENTS):
        survey.add_array(policy, flat[start : start + CHUNK_ELEMENTS])
    return Block(is_tensor(value), type_name(value), tuple(value.shape), span, survey)
