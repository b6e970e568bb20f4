"""Checks a plain value against the reference's. Large tensors are compared where they are."""

from __future__ import annotations

import cmath
import contextlib
import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

from isotune._arrays import is_numpy, is_tensor, type_name

from .failures import WrongResult
from .job import Job
from .outputs import CHUNK_ELEMENTS, HOST_ELEMENTS, SCALARS, Block, Reference, widened
from .tolerance import NUMBER_TYPE, Survey, Tolerance, is_inexact, tolerance

_NUMBERS = (int, float, complex)


def check(
    job: Job,
    outputs: Mapping[str, Any],
    reference: Reference,
    tolerances: Mapping[str, Mapping[str, float]],
) -> None:
    """Raises WrongResult with the first difference, and the names of other outputs that differ.

    The first word of a name is the argument that it belongs to.
    """
    differences: dict[str, WrongResult] = {}
    numpy = sys.modules.get("numpy")
    with numpy.errstate(all="ignore") if numpy else contextlib.nullcontext():
        for name, expected in reference.outline.items():
            argument = name.partition(" ")[0]
            own = dataclasses.replace(job, **tolerances.get(argument, {}))  # type: ignore[arg-type]
            try:
                if argument not in differences:
                    _Checker(own, reference).value(name, outputs[name], expected)
            except WrongResult as difference:
                differences[argument] = difference
    if differences:
        first, *others = differences
        also = f"; also wrong: {', '.join(others)}" if others else ""
        raise WrongResult(f"{differences[first]}{also}")


class _Checker:
    def __init__(self, job: Job, reference: Reference) -> None:
        self._job = job
        self._reference = reference

    def value(self, place: str, got: Any, expected: Any) -> None:
        if isinstance(expected, Block):
            self._array(place, got, expected)
            return
        if is_tensor(got) or is_numpy(got):
            got = got.tolist()
        if isinstance(expected, list):
            self._list(place, got, expected)
        elif isinstance(expected, dict):
            if not isinstance(got, dict) or got.keys() != expected.keys():
                raise _difference(place, got, expected)
            for key, part in expected.items():
                self.value(f"{place}[{key!r}]", got[key], part)
        elif not _agrees(got, expected, self._number_tolerance([expected])):
            raise _difference(place, got, expected)

    def _list(self, place: str, got: Any, expected: list[Any]) -> None:
        if not isinstance(got, list) or len(got) != len(expected):
            raise _difference(place, got, expected)
        if SCALARS.issuperset(map(type, got)) and got == expected:
            return
        allowed = self._number_tolerance(expected)
        for index, (part, wanted) in enumerate(zip(got, expected)):
            if type(part) not in SCALARS or type(wanted) not in SCALARS:
                self.value(f"{place}[{index}]", part, wanted)
            elif not _agrees(part, wanted, allowed):
                raise _difference(f"{place}[{index}]", part, wanted)

    def _number_tolerance(self, expected: list[Any]) -> Tolerance:
        return tolerance(self._job, [NUMBER_TYPE], Survey().add_numbers(expected).magnitude)

    def _array(self, place: str, got: Any, block: Block) -> None:
        got = _as_array(got, block)
        if got is None or tuple(got.shape) != block.shape:
            raise _difference(place, got, block)
        # An independent reference may be more precise than the kernel is meant to be.
        kinds = [block.type, type_name(got)] if self._job.reference_function else [block.type]
        allowed = tolerance(self._job, kinds, block.magnitude) if is_inexact(block.type) else None
        got, expected = got.reshape(-1), self._reference.elements(block)
        for start in range(0, len(expected), CHUNK_ELEMENTS):
            span = slice(start, start + CHUNK_ELEMENTS)
            left, right = _side_by_side(got[span], expected[span])
            if (index := first_difference(left, right, allowed)) is not None:
                where = place + _subscript(start + index, block.shape)
                raise _difference(where, left[index].item(), right[index].item())


def _agrees(got: Any, expected: Any, allowed: Tolerance) -> bool:
    if not isinstance(expected, (float, complex)) or not isinstance(got, _NUMBERS):
        return type(got) in SCALARS and bool(got == expected)
    if not cmath.isfinite(expected):
        return got == expected or (cmath.isnan(expected) and cmath.isnan(got))
    return abs(got - expected) <= allowed[1] + allowed[0] * abs(expected)


def first_difference(got: Any, expected: Any, allowed: Tolerance | None) -> int | None:
    """For two flat arrays of one library. No tolerance asks for equality."""
    got, expected = widened(got), widened(expected)
    if allowed is None:
        agrees = got == expected
    else:
        # In this order, an infinite reference gives NaN and not an infinite allowance.
        agrees = abs(got - expected) - allowed[0] * abs(expected) <= allowed[1]
    if agrees.all():
        return None
    wrong = ~(agrees | (got == expected) | ((got != got) & (expected != expected)))
    return int((wrong * 1).argmax()) if wrong.any() else None


def _as_array(got: Any, block: Block) -> Any:
    if is_tensor(got) or is_numpy(got):
        return got
    if not isinstance(got, (list, *_NUMBERS)):
        return None
    try:
        library = sys.modules["torch" if block.from_torch else "numpy"]
        converted = library.asarray(got, dtype=library.float64 if is_inexact(block.type) else None)
    except (TypeError, ValueError, RuntimeError):
        return None
    return converted if is_tensor(converted) or converted.dtype.kind in "biufc" else None


def _side_by_side(got: Any, expected: Any) -> tuple[Any, Any]:
    if not is_tensor(got) and not is_tensor(expected):
        return got, expected
    torch = sys.modules["torch"]
    got, expected = (part if is_tensor(part) else torch.tensor(part) for part in (got, expected))
    if len(got) <= HOST_ELEMENTS:
        return got.cpu(), expected.cpu()
    return got, expected.to(got.device)


def _subscript(index: int, shape: tuple[int, ...]) -> str:
    indices = []
    for extent in reversed(shape):
        index, rest = divmod(index, extent)
        indices.append(rest)
    return str(indices[::-1]) if indices else ""


def _describe(value: Any) -> str:
    if isinstance(value, Block) or is_tensor(value) or is_numpy(value):
        return f"an array of shape {list(value.shape)}"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {list(value)}"
    return f"{value:.9g}" if isinstance(value, float) else repr(value)


def _difference(place: str, got: Any, expected: Any) -> WrongResult:
    return WrongResult(f"{place} is {_describe(got)}, expected {_describe(expected)}")
