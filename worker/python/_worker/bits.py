"""Arrays of any library as bits and addresses, whatever their type."""

from __future__ import annotations

import contextlib
import ctypes
import sys
import zlib
from typing import Any

from isotune._arrays import bounds, is_cupy, is_numpy, is_tensor, tensor_bytes

# Up to this size, a copy to the host costs less than loading the kernels of a checksum.
_SUMMED_ON_HOST_BYTES = 8 << 20
_SUMMED_WORDS = 1 << 23
_ODD_FACTOR = 0x2545F4914F6CDD1D


def is_array(value: object) -> bool:
    return is_tensor(value) or is_numpy(value) or is_cupy(value)


def library_of(values: Any) -> Any:
    return sys.modules["torch" if is_tensor(values) else "cupy" if is_cupy(values) else "numpy"]


def count_of(value: Any) -> int:
    """Of the elements of an array or a sequence."""
    if is_array(value):
        return int(value.numel() if is_tensor(value) else value.size)
    return 0 if value is None else len(value)


def digest(value: Any) -> int:
    """Of the bits of an array's elements, in order, or of the spelling of another value."""
    if not is_array(value):
        return zlib.crc32(repr(value).encode(errors="replace"))
    content = _bytes(value)
    if not is_tensor(content):
        return zlib.crc32(content)
    if content.is_cuda and len(content) > _SUMMED_ON_HOST_BYTES:
        return checksum(content)
    content = content.cpu()
    return zlib.crc32((ctypes.c_char * len(content)).from_address(content.data_ptr()))


def checksum(content: Any) -> int:
    """Of a flat tensor of bytes, on its device. Each word has a weight, so order counts."""
    torch, total = sys.modules["torch"], 0
    is_whole_words = len(content) and len(content) % 4 == content.storage_offset() % 4 == 0
    for piece in (content.view(torch.int32) if is_whole_words else content).split(_SUMMED_WORDS):
        weights = torch.arange(1, len(piece) + 1, device=piece.device) * _ODD_FACTOR
        weights ^= weights >> 29
        weights |= 1
        total = (total * _ODD_FACTOR + int((weights * piece).sum())) % (1 << 64)
    return total


def are_same(left: Any, right: Any) -> bool:
    if not is_array(left) or not is_array(right):
        return type(left) is type(right) and (left == right or repr(left) == repr(right))
    if left.shape != right.shape:
        return False
    left, right = _bytes(left), _bytes(right)
    if is_tensor(left):
        return bool(left.equal(right.to(left.device)))
    if len(left) % 8 == 0:
        left, right = left.view("u8"), right.view("u8")
    return len(left) == len(right) and bool((left == right).all())


def is_uniform(value: Any) -> bool:
    """Whether all elements are the same, as in a buffer of zeros that waits for its contents."""
    if count_of(value) == 0:
        return True
    if not is_array(value):
        return len(set(map(repr, value))) == 1
    content, step = _bytes(value), value.itemsize
    return are_same(content[step:], content[:-step])


def holds_only(value: Any, byte: int) -> bool:
    if not is_array(value) or count_of(value) == 0:
        return False
    first = _bytes(value[(slice(0, 1),) * value.ndim] if value.ndim else value)
    return set(first.tolist()) == {byte} and is_uniform(value)


def overlap(left: Any, right: Any) -> bool:
    one, other = bounds(left), bounds(right)
    if not one or not other:
        return left is right and left is not None
    return one[0] <= other[1] and other[0] <= one[1]


def are_aliases(left: Any, right: Any) -> bool:
    """Whether the two are the same elements, in whatever shape."""
    return contains(left, right) and contains(right, left) and count_of(left) == count_of(right)


def contains(outer: Any, inner: Any) -> bool:
    """Whether the one's memory spans all of the other's."""
    one, other = bounds(outer), bounds(inner)
    if not one or not other:
        return outer is inner and outer is not None
    return one[0] <= other[0] and other[1] <= one[1]


def quietly() -> contextlib.AbstractContextManager[object]:
    """NumPy warns of arithmetic on NaN and infinities."""
    numpy = sys.modules.get("numpy")
    return numpy.errstate(all="ignore") if numpy else contextlib.nullcontext()


def _bytes(values: Any) -> Any:
    """Flat, and not copied if that can be avoided. CuPy's come to the host."""
    if is_tensor(values):
        return tensor_bytes(values)
    on_host = values.get() if is_cupy(values) else values
    return sys.modules["numpy"].ascontiguousarray(on_host).reshape(-1).view("u1")
