"""Counts the elements of one output that fail, and works out what would let them pass."""

from __future__ import annotations

import bisect
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

from isotune._arrays import is_tensor, type_name

from . import bits, poison
from .outputs import CHUNK_ELEMENTS, HOST_ELEMENTS, SCALARS
from .policy import Policy
from .rules import Rule
from .tolerance import (
    Tolerance,
    has_inexact_type,
    needed_atol,
    needed_atols,
    plainly_close,
    widened,
)

# Above this size, matching elements one by one is not worth it for the sake of a message.
_MATCHED_FOR_ADVICE = 1 << 20


@dataclasses.dataclass
class Tally:
    elements: int
    outside: int = 0  # the tolerance
    first: int = 0  # of those
    inexcusable: int = 0  # of those, the ones that no `mismatch` lets pass
    filled: int = 0  # of those, the ones that the reference left unwritten
    atol: float = 0.0  # at which all would pass
    is_exact: bool = True  # otherwise `outside` may be too high
    may_be_unwritten: bool = False  # One of those is an integer that equals the poison.

    def passes(self, rule: Rule) -> bool:
        return not self.inexcusable and self.outside <= rule.mismatches_allowed(self.elements)

    def cure(self) -> str:
        share = _rounded_up(self.outside / self.elements)
        cures = [f"atol {_rounded_up(self.atol):.6g}"] if self.atol < math.inf else []
        cures += [f"mismatch {share:.6g}"] if not self.inexcusable and share < 1 else []
        return f"; it would pass with {' or '.join(cures)}" * (
            bool(cures) and not self.may_be_unwritten
        )


def _rounded_up(number: float) -> float:
    """To two digits, so that pasting it works."""
    if number < 1e-300:
        return 1e-300
    step = 10.0 ** (math.floor(math.log10(number)) - 1)
    rounded = float(f"{math.ceil(number / step * (1 - 1e-12)) * step:.2g}")
    return rounded if rounded >= number else float(f"{rounded + step:.2g}")


@dataclasses.dataclass
class Arrays:
    """Tallies flat arrays where they are."""

    policy: Policy
    rule: Rule
    allowed: Tolerance
    find_gaps: Callable[[Any], Any] | None  # in a piece of the reference's output, if it has any

    def tally(self, got: Any, expected: Any) -> Tally:
        return (self._in_any_order if self.rule.any_order else self._in_order)(got, expected)

    def _in_order(self, got: Any, expected: Any) -> Tally:
        tally, starts = Tally(len(expected)), range(0, len(expected), CHUNK_ELEMENTS)
        is_float = has_inexact_type(expected)
        # Every chunk is queued before the first answer is read, so that a GPU never waits for us.
        passed = [
            plainly_close(*_chunks(got, expected, start), self.allowed if is_float else None).all()
            for start in starts
        ]
        for start in (start for start, passes in zip(starts, passed) if not passes):
            self._add(tally, start, *_chunks(got, expected, start), poison.shows_poison(got))
        return tally

    def _add(self, tally: Tally, start: int, got: Any, expected: Any, shows_poison: bool) -> None:
        needs = needed_atols(got, expected, self.allowed.rtol)
        wide_got, wide_expected = widened(got), widened(expected)
        inexcusable = (wide_got != wide_got) | (wide_expected != wide_expected)
        poisoned = poison.is_poison(self.policy.poison_byte, got)
        gaps = self.find_gaps(expected) if self.find_gaps else None
        if has_inexact_type(expected):
            # The poison is a NaN too, but only a NaN that was written stands for the reference's.
            if shows_poison and has_inexact_type(got):
                needs[poisoned & ~poison.is_poison(self.policy.poison_byte, expected)] = math.inf
        elif gaps is not None and expected.itemsize > 1:
            needs[gaps & (needs > 0)] = math.inf
            inexcusable |= gaps
        outside = needs > self.allowed.atol
        if not (count := int(outside.sum())):
            return
        tally.first = tally.first if tally.outside else start + int((outside * 1).argmax())
        tally.outside += count
        tally.inexcusable += int((outside & inexcusable).sum())
        tally.filled += 0 if gaps is None else int((outside & gaps).sum())
        tally.atol = max(tally.atol, float(needs.max()))
        tally.may_be_unwritten |= got.itemsize > 1 and bool((outside & poisoned).any())

    def _in_any_order(self, got: Any, expected: Any) -> Tally:
        got, expected = alike(got, expected)
        paired = dataclasses.replace(self, find_gaps=None)._in_order(
            _sorted(got), _sorted(expected)
        )
        if has_inexact_type(got) and has_inexact_type(expected) and poison.shows_poison(got):
            unwritten = poison.is_poison(self.policy.poison_byte, got)
            gaps = poison.is_poison(self.policy.poison_byte, expected)
            if (extra := int(unwritten.sum()) - int(gaps.sum())) > 0:
                first = int((unwritten * 1).argmax())
                return Tally(len(got), extra, first, inexcusable=extra, atol=math.inf)
        if not paired.outside:
            return paired
        if len(got) > _MATCHED_FOR_ADVICE and not self.rule.mismatches_allowed(len(got)):
            first = int(_sorted(got, indices=True)[paired.first])
            return dataclasses.replace(paired, first=first, is_exact=False)
        allowed = self.allowed
        tally = numbers_in_any_order(
            widened(got).tolist(), widened(expected).tolist(), allowed, allowed.atol
        )
        if self.find_gaps and expected.itemsize > 1:
            filled = int(self.find_gaps(expected).sum()) - int(self.find_gaps(got).sum())
            if filled > 0:
                tally.filled, tally.inexcusable, tally.atol = filled, filled, math.inf
        return tally


def alike(got: Any, expected: Any) -> tuple[Any, Any]:
    """The two flat arrays in one library and on one device."""
    if not is_tensor(got) and not is_tensor(expected):
        return got, expected
    torch = bits.library_of(got if is_tensor(got) else expected)
    got, expected = (part if is_tensor(part) else torch.tensor(part) for part in (got, expected))
    if len(got) <= HOST_ELEMENTS:
        return got.cpu(), expected.cpu()
    return got, expected.to(got.device)


def _chunks(got: Any, expected: Any, start: int) -> tuple[Any, Any]:
    return alike(got[start : start + CHUNK_ELEMENTS], expected[start : start + CHUNK_ELEMENTS])


def _sorted(values: Any, indices: bool = False) -> Any:
    """NaN comes last, and is no longer the poison."""
    kind, keys = type_name(values), values
    if "complex" in kind:
        order = _sorted(values.imag, indices=True)
        order = order[values.real[order].argsort(**_stable(values))]
        return order if indices else values[order]
    if has_inexact_type(values):
        keys = widened(values)
        keys = bits.library_of(keys).where(keys == keys, keys, math.nan)
    elif is_tensor(values) and kind.startswith("u"):  # Torch sorts few unsigned types.
        keys = values.long()
    if indices:
        return keys.argsort()
    if not is_tensor(keys):
        return bits.library_of(keys).sort(keys)
    return keys.sort()[0] if has_inexact_type(values) else keys.sort()[0].to(values.dtype)


def _stable(values: Any) -> dict[str, Any]:
    return {"stable": True} if is_tensor(values) else {"kind": "stable"}


def numbers_in_order(
    got: Sequence[Any], expected: Sequence[Any], allowed: Tolerance, integer_atol: float
) -> Tally:
    tally = Tally(len(expected))
    for index, (value, wanted) in enumerate(zip(got, expected)):
        need = needed_atol(value, wanted, allowed.rtol)
        if need > (integer_atol if isinstance(wanted, int) else allowed.atol):
            tally.first = tally.first if tally.outside else index
            tally.outside += 1
            tally.inexcusable += _is_inexcusable(value) or _is_inexcusable(wanted)
            tally.atol = max(tally.atol, need)
    return tally


def numbers_in_any_order(
    got: Sequence[Any], expected: Sequence[Any], allowed: Tolerance, integer_atol: float
) -> Tally:
    """Walks both in sorted order, and gives each element the least close one that is left."""
    order = sorted(range(len(got)), key=lambda index: _rank(got[index]))
    values, wanted = [got[index] for index in order], sorted(expected, key=_rank)
    paired = numbers_in_order(values, wanted, allowed, integer_atol)
    if not paired.outside:
        return paired
    ranks, left_over, place = list(map(_rank, wanted)), [], 0
    for index, value in zip(order, values):
        end = min(bisect.bisect_left(ranks, _rank(value), place) + 1, len(wanted))
        for at in range(place, end):
            atol = integer_atol if isinstance(wanted[at], int) else allowed.atol
            if needed_atol(value, wanted[at], allowed.rtol) <= atol:
                place = at + 1
                break
        else:
            left_over.append(index)
            place = max(place, end - 1)
    odd = abs(sum(map(_is_inexcusable, got)) - sum(map(_is_inexcusable, expected)))
    return Tally(len(got), len(left_over), min(left_over, default=0), odd, atol=paired.atol)


def _is_inexcusable(value: Any) -> bool:
    return type(value) not in SCALARS or value is None or value != value


def _rank(value: Any) -> tuple[Any, ...]:
    if not isinstance(value, (int, float, complex)):
        return (2, repr(value))
    return (0, value.real, value.imag) if value == value else (1,)
