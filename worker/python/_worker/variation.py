"""Other values for floats of unknown meaning, which are as valid as the first.

Each value moves towards the smallest of its sign, by a function of the value alone that keeps their
order. So signs, zeros, infinities, NaN and the range stay, and so do sorted rows, symmetries and
copies in another layout. Whole numbers may be indices, counts or masks, and are left alone.
"""

from __future__ import annotations

import array
import math
from typing import Any

from isotune import running
from isotune._arrays import is_tensor, type_name

from . import bits
from .inputs import Datum
from .outputs import CHUNK_ELEMENTS
from .subject import Subject

_TYPES = {"float16", "bfloat16", "float32", "float64"}
_FURTHEST = 0.4


def varied(subject: Subject, step: int = 0) -> dict[Datum, Any]:
    """For the inputs that can be varied. Each further step gives others, which move less."""
    reach = _FURTHEST / (1 + step)
    mask_size, values = subject.job.policy.mask_size, {}
    for datum in subject.inputs.data:
        if datum.may_vary and not running.is_scratch(datum.view):
            original = datum.original
            other = (_array if bits.is_array(original) else _sequence)(original, mask_size, reach)
            if other is not None and not bits.are_same(other, original):
                values[datum] = other
    return values


def _moved(size: Any, least: float, most: float, reach: float) -> Any:
    """Not in proportion, which a kernel that normalises would undo."""
    share = (size - least) / (most - least)
    return size - (size - least) * reach * (1 - share)


def _sequence(values: Any, mask_size: float, reach: float) -> Any:
    usual = [value for value in values if type(value) is float and 0 < abs(value) < mask_size]
    if all(value.is_integer() for value in usual):
        return None
    other = list(values)
    for sign in (1, -1):
        sizes = [sign * value for value in usual if sign * value > 0]
        least, most = min(sizes, default=0), max(sizes, default=0)
        for index, value in enumerate(values) if least < most else ():
            if type(value) is float and least <= sign * value <= most:
                other[index] = sign * _moved(sign * value, least, most, reach)
    return array.array(values.typecode, other) if isinstance(values, array.array) else other


def _array(values: Any, mask_size: float, reach: float) -> Any:
    if type_name(values) not in _TYPES or not bits.count_of(values):
        return None
    library = bits.library_of(values)
    other = (values.reshape(-1).clone() if is_tensor(values) else values.flatten()).reshape(-1)
    pieces = [other[at : at + CHUNK_ELEMENTS] for at in range(0, len(other), CHUNK_ELEMENTS)]
    ranges, has_fractions = {1: (math.inf, 0.0), -1: (math.inf, 0.0)}, False
    with bits.quietly():
        for piece in map(_wide, pieces):
            for sign, (least, most) in ranges.items():
                sizes = sign * piece
                if len(sizes := sizes[(sizes > 0) & (sizes < mask_size)]):
                    ranges[sign] = min(least, float(sizes.min())), max(most, float(sizes.max()))
                    has_fractions = has_fractions or bool((sizes != library.floor(sizes)).any())
        if not has_fractions:
            return None
        for piece in pieces:
            for sign, (least, most) in ranges.items():
                sizes = sign * _wide(piece)
                if least < most:
                    inside = (sizes > least) & (sizes < most)
                    moved = sign * _moved(sizes[inside], least, most, reach)
                    piece[inside] = moved.to(piece.dtype) if is_tensor(piece) else moved
    return other.reshape(values.shape)


def _wide(values: Any) -> Any:
    return values.double() if is_tensor(values) else values.astype("float64")
