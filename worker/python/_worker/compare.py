"""Checks plain values against the reference's, and words the difference."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from isotune._arrays import is_numpy, is_tensor, type_name

from . import bits, poison
from .failures import WrongResult
from .job import Job
from .outputs import SCALARS, Block, Reference, subscript
from .rules import Rule, Rules
from .tally import Arrays, Tally, numbers_in_any_order, numbers_in_order
from .tolerance import Tolerance, is_inexact, tolerance_for, tolerance_for_numbers

_NUMBERS = (int, float, complex)


class Difference(NamedTuple):
    place: str
    words: str
    fills_gaps: bool = False


def check(job: Job, outputs: Mapping[str, Any], reference: Reference, rules: Rules) -> None:
    """Raises WrongResult with the first difference, and the names of other outputs that differ.

    The first word of a name is the argument that it belongs to. An output that is absent is a
    workspace here, or is checked under another name.
    """
    found: dict[str, list[Difference]] = {}
    for name in (name for name in reference.outline if name in outputs):
        for difference in differences(job, reference, rules, name, outputs[name]):
            found.setdefault(name.partition(" (")[0], []).append(difference)
    if found:
        first, *others = found
        every = [difference for group in found.values() for difference in group]
        words, cure, rest = every[0].words.partition("; it would pass")
        also = f"; also wrong: {', '.join(others)}" if others else ""
        raise WrongResult(
            f"{words}{also}{cure}{rest}",
            places=[difference.place for difference in every],
            fills_gaps=all(difference.fills_gaps for difference in every),
        )


def differences(
    job: Job, reference: Reference, rules: Rules, place: str, got: Any
) -> list[Difference]:
    """From the reference's output at that place, which is an output's name or that of a leaf."""
    comparer = _Comparer(job, reference, rules)
    expected = reference.outline[place] if place in reference.outline else reference.leaves[place]
    with bits.quietly():
        comparer.value(place, got, expected)
    return comparer.found


class _Comparer:
    def __init__(self, job: Job, reference: Reference, rules: Rules) -> None:
        self._job, self._reference, self._rules = job, reference, rules
        self.found: list[Difference] = []

    def value(self, place: str, got: Any, expected: Any) -> None:
        if isinstance(expected, Block):
            self._array(place, got, expected)
            return
        if is_tensor(got) or is_numpy(got):
            got = got.tolist()
        if isinstance(expected, list):
            if not isinstance(got, list) or len(got) != len(expected):
                self._unlike(place, got, expected)
            elif SCALARS.issuperset(map(type, expected)) and not self._rules.reach_into(place):
                self._numbers(place, got, expected, (len(expected),))
            else:
                for index, (part, wanted) in enumerate(zip(got, expected)):
                    self.value(f"{place}[{index}]", part, wanted)
        elif isinstance(expected, dict):
            if not isinstance(got, dict) or got.keys() != expected.keys():
                self._unlike(place, got, expected)
            else:
                for key, part in expected.items():
                    self.value(f"{place}[{key!r}]", got[key], part)
        else:
            self._numbers(place, [got], [expected], ())

    def _numbers(
        self, place: str, got: list[Any], expected: list[Any], shape: tuple[int, ...]
    ) -> None:
        if not SCALARS.issuperset(map(type, got)):
            got = [part.tolist() if is_tensor(part) or is_numpy(part) else part for part in got]
        if got == expected:
            return
        rule = self._rules.at(place)
        allowed = tolerance_for_numbers(self._job.policy, expected, rule.tolerance)
        count = numbers_in_any_order if rule.any_order else numbers_in_order
        tally = count(got, expected, allowed, rule.integer_atol)
        if not tally.passes(rule):
            self._fail(place, shape, rule, tally, got[tally.first], expected[tally.first])

    def _array(self, place: str, given: Any, block: Block) -> None:
        got = _as_array(given, block)
        if got is None or tuple(got.shape) != block.shape:
            self._unlike(place, given if got is None else got, block)
            return
        policy, rule = self._job.policy, self._rules.at(place)
        gaps = self._reference.gaps.get(place)
        find_gaps = gaps and functools.partial(poison.find_gaps, policy.poison_byte, gaps.any_nan)
        got, expected = got.reshape(-1), self._reference.elements(block)
        allowed = self._tolerance(got, block, rule)
        tally = Arrays(policy, rule, allowed, find_gaps or None).tally(got, expected)
        if not tally.passes(rule):
            value, wanted = got[tally.first].item(), expected[tally.first].item()
            self._fail(place, block.shape, rule, tally, value, wanted)

    def _tolerance(self, got: Any, block: Block, rule: Rule) -> Tolerance:
        if not is_inexact(block.type):
            return Tolerance(0, rule.integer_atol)
        # An independent reference may be more precise than the kernel is meant to be.
        kinds = [block.type, type_name(got)] if self._job.reference_function else [block.type]
        policy = self._job.policy
        return tolerance_for(policy, kinds, block.survey.magnitude(policy), rule.tolerance)

    def _fail(
        self, place: str, shape: tuple[int, ...], rule: Rule, tally: Tally, got: Any, wanted: Any
    ) -> None:
        words = f"{place}{subscript(tally.first, shape)} is {_describe(got)}, "
        if rule.any_order:
            words += "and the reference has fewer such values"
        else:
            words += f"expected {_describe(wanted)}"
            words += " (not written)" * (got != got and wanted != wanted)
        if tally.elements > 1 and tally.is_exact:
            words += f"; {tally.outside} of {tally.elements} elements differ"
        self.found.append(Difference(place, words + tally.cure(), tally.filled == tally.outside))

    def _unlike(self, place: str, got: Any, expected: Any) -> None:
        words = f"{place} is {_describe(got)}, expected {_describe(expected)}"
        self.found.append(Difference(place, words))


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


def _describe(value: Any) -> str:
    if isinstance(value, Block) or is_tensor(value) or is_numpy(value):
        return f"an array of shape {list(value.shape)}"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, dict):
        return f"a dict with the keys {list(value)}"
    return f"{value:.9g}" if isinstance(value, float) else repr(value)[:100]
