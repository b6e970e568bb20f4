"""A callable's return value in plain form, and the sealed memfd that carries the reference's.

The memfd holds the arrays' bytes, then a pickle of the value with a Block in place of each array.
"""

from __future__ import annotations

import array
import dataclasses
import fcntl
import math
import mmap
import numbers
import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from typing import IO, Any

from .arrays import is_cupy, is_numpy, is_tensor, tensor_bytes, type_name
from .link import Message
from .tolerance import Survey

SCALARS = frozenset({int, float, complex, bool, str, bytes, type(None)})
CHUNK_ELEMENTS = 1 << 24
_ALIGNMENT = 64
_SEALS = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL


class UncheckableError(TypeError):
    """The callable returned something that cannot be compared."""


@dataclasses.dataclass(frozen=True)
class Block:
    from_torch: bool
    type: str
    shape: tuple[int, ...]
    offset: int
    size: int
    magnitude: float


def plain(value: Any) -> Any:
    """Nested lists and dicts of scalars, tensors and NumPy arrays."""
    if type(value) in SCALARS:
        return value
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


def seal(value: Any) -> tuple[int, Message]:
    """The memfd for a plain value, and the `shared` member that goes with it."""
    fd = os.memfd_create("isotune-reference", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    with open(fd, "wb", closefd=False) as file:
        outline = _write_arrays(value, file)
        offset = file.tell()
        pickle.dump(outline, file)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, _SEALS)
    return fd, {"outline": offset}


class Reference:
    def __init__(self, fd: int, shared: Message) -> None:
        self._memory = mmap.mmap(fd, 0, access=mmap.ACCESS_COPY)
        self.outline = pickle.loads(self._memory[shared["outline"] :])

    def elements(self, block: Block) -> Any:
        """Flat, on the host, and not copied."""
        if not block.from_torch:
            count = math.prod(block.shape)
            return sys.modules["numpy"].frombuffer(self._memory, block.type, count, block.offset)
        torch = sys.modules["torch"]
        kind = getattr(torch, block.type)
        if block.size == 0:
            return torch.empty(0, dtype=kind)
        count = math.prod(block.shape)
        return torch.frombuffer(self._memory, dtype=kind, count=count, offset=block.offset)


def widened(values: Any) -> Any:
    """In a type that has arithmetic and loses nothing."""
    if "float" not in type_name(values) or type_name(values) in ("float32", "float64", "float128"):
        return values
    return values.float() if is_tensor(values) else values.astype("float32")


def _write_arrays(value: Any, file: IO[bytes]) -> Any:
    if isinstance(value, list):
        return [_write_arrays(part, file) for part in value]
    if isinstance(value, dict):
        return {key: _write_arrays(part, file) for key, part in value.items()}
    if not is_tensor(value) and not is_numpy(value):
        return value
    file.write(bytes(-file.tell() % _ALIGNMENT))
    offset = file.tell()
    flat = value.reshape(-1)
    survey = Survey()
    for start in range(0, len(flat), CHUNK_ELEMENTS):
        chunk = flat[start : start + CHUNK_ELEMENTS]
        if is_tensor(chunk):
            chunk = chunk.cpu()
            file.write(_host_bytes(chunk))
        else:
            file.write(chunk.tobytes())
        survey.add_array(chunk, sys.modules["torch" if is_tensor(chunk) else "numpy"])
    size = file.tell() - offset
    magnitude = survey.magnitude
    return Block(is_tensor(value), type_name(value), tuple(value.shape), offset, size, magnitude)


def _host_bytes(tensor: Any) -> bytearray:
    source = tensor_bytes(tensor)
    content = bytearray(len(source))
    sys.modules["torch"].frombuffer(content, dtype=source.dtype).copy_(source)
    return content
