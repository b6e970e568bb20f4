"""Checks a plain value against the reference's. Large tensors are compared where they are."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

from isotune._arrays import is_numpy, is_tensor, type_name

from .failures import WrongResult
from .job import Job
from .outputs import CHUNK_ELEMENTS, HOST_ELEMENTS, SCALARS, Block, Reference
from .poison import is_poison, shows_poison
from .tolerance import (
    Tolerance,
    differing,
    is_inexact,
    number_is_close,
    plainly_close,
    tolerance_for,
    tolerance_for_numbers,
)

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
            given = {**job.tolerance, **tolerances.get(argument, {})}
            try:
                if argument not in differences:
                    _Checker(job, reference, given).value(name, outputs[name], expected)
            except WrongResult as difference:
                differences[argument] = difference
    if differences:
        first, *others = differences
        also = f"; also wrong: {', '.join(others)}" if others else ""
        raise WrongResult(f"{differences[first]}{also}")


class _Checker:
    def __init__(self, job: Job, reference: Reference, given: Mapping[str, float]) -> None:
        self._job = job
        self._given = given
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
        return tolerance_for_numbers(self._job.policy, expected, self._given)

    def _array(self, place: str, got: Any, block: Block) -> None:
        got = _as_array(got, block)
        if got is None or tuple(got.shape) != block.shape:
            raise _difference(place, got, block)
        policy, allowed = self._job.policy, self._array_tolerance(got, block)
        got, expected = got.reshape(-1), self._reference.elements(block)
        starts = range(0, len(expected), CHUNK_ELEMENTS)
        # Every chunk is queued before the first answer is read, so that a GPU never waits for us.
        passed = [plainly_close(*_chunks(got, expected, start), allowed).all() for start in starts]
        for start in (start for start, passes in zip(starts, passed) if not passes):
            left, right = _chunks(got, expected, start)
            unwritten = is_poison(policy, left) & ~is_poison(policy, right) & shows_poison(got)
            wrong = differing(left, right, allowed, unwritten)
            if wrong.any():
                index = int((wrong * 1).argmax())
                where = place + _subscript(start + index, block.shape)
                value, wanted = left[index].item(), right[index].item()
                remark = " (not written)" if value != value and wanted != wanted else ""
                raise _difference(where, value, wanted, remark)

    def _array_tolerance(self, got: Any, block: Block) -> Tolerance | None:
        if not is_inexact(block.type):
            return None
        # An independent reference may be more precise than the kernel is meant to be.
        kinds = [block.type, type_name(got)] if self._job.reference_function else [block.type]
        policy = self._job.policy
        return tolerance_for(policy, kinds, block.survey.magnitude(policy), self._given)


def _agrees(got: Any, expected: Any, allowed: Tolerance) -> bool:
    if isinstance(expected, (float, complex)) and isinstance(got, _NUMBERS):
        return number_is_close(got, expected, allowed)
    return type(got) in SCALARS and bool(got == expected)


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


def _chunks(got: Any, expected: Any, start: int) -> tuple[Any, Any]:
    """The chunk of each that begins at `start`, in one library and on one device."""
    got, expected = got[start : start + CHUNK_ELEMENTS], expected[start : start + CHUNK_ELEMENTS]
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


def _difference(place: str, got: Any, expected: Any, remark: str = "") -> WrongResult:
    return WrongResult(f"{place} is {_describe(got)}, expected {_describe(expected)}{remark}")
