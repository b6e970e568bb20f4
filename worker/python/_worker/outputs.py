"""A callable's outputs in plain form, and the parcel that carries the reference's.

The parcel's description is a pickle of the outputs, with a Block in place of each array, and
of their digests.
"""

from __future__ import annotations

import array
import contextlib
import dataclasses
import functools
import math
import numbers
import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from isotune import running
from isotune._arrays import is_cupy, is_numpy, is_tensor, tensor_bytes, type_name
from isotune._parcels import Reader, Span, Writer

from .bits import digest
from .policy import Policy
from .tolerance import Survey, is_inexact

SCALARS = frozenset({int, float, complex, bool, str, bytes, type(None)})
# Arrays are surveyed and compared in pieces, since each step makes a temporary of doubles.
CHUNK_ELEMENTS = 1 << 23
# Up to this size, a copy to the host costs less than launching kernels, and starts no threads.
HOST_ELEMENTS = 1 << 15
# Up to this size, the host surveys a tensor sooner than the GPU loads the kernels for it.
_SURVEYED_ON_HOST = 1 << 21
_LONGEST_TUPLE = 16


class UncheckableError(TypeError):
    """The callable returned something that cannot be compared."""


@dataclasses.dataclass(frozen=True)
class Block:
    """Stands for an array whose elements are in the parcel."""

    from_torch: bool
    device: str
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


def returned_parts(value: Any, place: str = "result") -> dict[str, Any]:
    """The arrays and sequences in what a callable returned, not converted, by their places."""
    parts = {} if type(value) in SCALARS else {place: value}
    nested: Iterable[tuple[object, Any]] = ()
    if isinstance(value, (list, tuple)) and not SCALARS.issuperset(map(type, value)):
        nested = enumerate(value)
    elif isinstance(value, Mapping):
        nested = value.items()
    elif dataclasses.is_dataclass(value):
        nested = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    for key, part in nested:
        parts |= returned_parts(part, f"{place}[{key if type(key) in SCALARS else repr(key)!r}]")
    return parts


def named_leaves(outputs: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The arrays, scalars and lists of scalars in plain values, by their places."""
    for place, value in outputs.items():
        if isinstance(value, dict):
            yield from named_leaves({f"{place}[{key!r}]": part for key, part in value.items()})
        elif isinstance(value, list) and not SCALARS.issuperset(map(type, value)):
            yield from named_leaves({f"{place}[{at}]": part for at, part in enumerate(value)})
        else:
            yield place, value


def digests(outputs: Mapping[str, Any]) -> dict[str, int]:
    """By place. A call that returns nothing has none for that."""
    return {place: digest(leaf) for place, leaf in named_leaves(outputs) if leaf is not None}


def subscript(index: int, shape: tuple[int, ...]) -> str:
    indices = []
    for extent in reversed(shape):
        index, rest = divmod(index, extent)
        indices.append(rest)
    return str(indices[::-1]) if indices else ""


def seal(policy: Policy, outputs: dict[str, Any]) -> list[int]:
    """The caller owns the descriptors."""
    on_gpu = [leaf for _, leaf in named_leaves(outputs) if _stays_on_gpu(leaf)]
    with contextlib.closing(Writer(on_gpu)) as writer:
        return writer.seal(pickle.dumps((_write_arrays(policy, outputs, writer), digests(outputs))))


@contextlib.contextmanager
def sealed(policy: Policy, outputs: dict[str, Any]) -> Iterator[Reference]:
    """A copy of the outputs to compare others with, in this process."""
    fds = seal(policy, outputs)
    del outputs
    try:
        yield Reference(fds)
    finally:
        for fd in fds:
            os.close(fd)


class Gaps(NamedTuple):
    """The elements of an output that the reference leaves unwritten."""

    elements: int
    any_nan: bool  # They are its NaNs, and not only those with the poison's bits.


class Reference:
    def __init__(self, fds: Sequence[int], gaps: Mapping[str, Gaps] | None = None) -> None:
        self._reader = Reader(fds)
        self.gaps = gaps or {}
        self.outline: dict[str, Any]
        self.digests: dict[str, int]
        self.outline, self.digests = pickle.loads(self._reader.description)
        self.leaves = dict(named_leaves(self.outline))

    @functools.cached_property
    def counts(self) -> dict[str, int]:
        """Of the elements of each array and list."""
        return {
            place: math.prod(leaf.shape) if isinstance(leaf, Block) else len(leaf)
            for place, leaf in self.leaves.items()
            if isinstance(leaf, (Block, list))
        }

    @functools.cached_property
    def has_floats(self) -> bool:
        return any(
            is_inexact(leaf.type)
            if isinstance(leaf, Block)
            else not {float, complex}.isdisjoint(map(type, leaf if type(leaf) is list else [leaf]))
            for leaf in self.leaves.values()
        )

    def places(self) -> list[str]:
        """All that a job can name, with the numbers of a list that is as short as a tuple."""
        places = [place for place, leaf in self.leaves.items() if leaf is not None]
        for place, leaf in self.leaves.items():
            if isinstance(leaf, list) and len(leaf) <= _LONGEST_TUPLE:
                places += [f"{place}[{index}]" for index in range(len(leaf))]
        return places

    def elements(self, block: Block) -> Any:
        """Flat, and not copied."""
        if not block.from_torch:
            return sys.modules["numpy"].frombuffer(self._reader.host_bytes(block.span), block.type)
        kind = getattr(sys.modules["torch"], block.type)
        content = self._reader.tensor(block.span)
        return content.view(kind) if len(content) else content.new_empty(0, dtype=kind)

    def copies(self) -> dict[str, Any]:
        """The outputs as they were, each on its device."""
        return {name: self._copy(value) for name, value in self.outline.items()}

    def _copy(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._copy, value))
        if isinstance(value, dict):
            return {key: self._copy(part) for key, part in value.items()}
        if not isinstance(value, Block):
            return value
        shaped = self.elements(value).reshape(value.shape)
        return shaped.to(value.device, copy=True) if value.from_torch else shaped.copy()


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
    device = value.device.type if is_tensor(value) else "cpu"
    return Block(is_tensor(value), device, type_name(value), tuple(value.shape), span, survey)
