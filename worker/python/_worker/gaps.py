"""Tells what a callable leaves unwritten, and what it computes from poison, by changing the poison.

An element that is untouched holds the one poison in one trial and the other in the next. Any other
element that differs between the two has read it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from isotune._arrays import is_numpy, is_tensor, type_name

from . import bits, compare, poison
from .failures import WrongResult
from .inputs import Datum
from .link import Message
from .made_call import MadeCall
from .outputs import Block, Gaps, Reference, digests, named_leaves, subscript
from .subject import Subject
from .tally import alike
from .tolerance import has_inexact_type, widened
from .trial import RunState, Trial

_REPEATS = 2


def find(state: RunState, request: Message, study: Any, reference: Reference) -> dict[str, Gaps]:
    """The gaps in the reference's outputs. Raises WrongResult if poison reaches one."""
    job = state.program.job
    trial = _with_other_poison(state, request, study)
    outputs, nan_names = trial.outputs(), trial.subject.unwritten_nans()
    other = digests(outputs)
    rules = trial.subject.rules(reference).without_mismatch()
    gaps, reached, is_certain = {}, [], False
    for place, got in named_leaves(outputs):
        block = reference.leaves.get(place)
        if isinstance(block, Block) and _is_like(got, block):
            got, expected = alike(got.reshape(-1), reference.elements(block))
            unwritten, got = _unwritten(state, got, expected, place in nan_names)
            if count := int(unwritten.sum()):
                gaps[place] = Gaps(count, place in nan_names)
            is_certain |= _nans(expected) > _nans(got)
            got = got.reshape(block.shape)
        elif isinstance(block, (float, list)) and isinstance(got, (float, list)):
            is_certain |= _nans(block) > _nans(got)
        if place in reference.leaves and other.get(place) != reference.digests.get(place):
            reached += compare.differences(job, reference, rules, place, got)[:1]
    if not reached:
        return gaps
    place = reached[0].place
    # Outputs that differ by chance, as their order may, say nothing of the poison.
    if not is_certain:
        if any(digests(trial.outputs()).get(place) != other.get(place) for _ in range(_REPEATS)):
            return gaps
        trial = Trial(state, request, study)
        first = reference.digests.get(place)
        if any(digests(trial.outputs()).get(place) != first for _ in range(_REPEATS)):
            return gaps
    raise WrongResult(
        f"the reference's {place} depends on memory that was never initialised: it is read before "
        "it is written, as by `+=` on the result of empty(). Make it with zeros(), or give it its "
        "first values",
        poisoned=True,
    )


def integers_in_doubt(
    state: RunState,
    subject: Subject,
    outputs: Mapping[str, Any],
    reference: Reference,
    thorough: bool,
) -> dict[str, Any]:
    """Where integer outputs hold the poison, which is also -1. Unless `thorough`, only for those
    in which that need not be the reference's value to pass.
    """
    doubts, rules = {}, subject.rules(reference)
    for place, got in named_leaves(outputs):
        if (is_tensor(got) or is_numpy(got)) and "int" in type_name(got) and got.itemsize > 1:
            rule = rules.at(place)
            if thorough or rule.integer_atol or rule.mismatch:
                held = poison.is_poison(state.program.job.policy.poison_byte, got.reshape(-1))
                if int(held.sum()) > reference.gaps.get(place, Gaps(0, False)).elements:
                    doubts[place] = held
    return doubts


def require_written(
    state: RunState, request: Message, study: Any, reference: Reference, doubts: Mapping[str, Any]
) -> None:
    """Raises WrongResult if integers that were in doubt follow the poison."""
    byte = state.program.job.policy.other_poison_byte
    for place, got in named_leaves(_with_other_poison(state, request, study).outputs(reference)):
        if place in doubts and bits.is_array(got) and bits.count_of(got) == len(doubts[place]):
            unwritten = doubts[place] & poison.is_poison(byte, got.reshape(-1))
            if int(unwritten.sum()) > reference.gaps.get(place, Gaps(0, False)).elements:
                if place in reference.gaps:
                    block = reference.leaves[place]
                    expected = alike(unwritten, reference.elements(block))[1]
                    beyond = ~poison.is_poison(state.program.job.policy.poison_byte, expected)
                    unwritten = alike(unwritten, expected)[0] & beyond
                where = subscript(int((unwritten * 1).argmax()), tuple(got.shape))
                raise WrongResult(f"{place}{where} is not written", places=[place])


def try_extreme_poisons(
    state: RunState, request: Message, study: Any, reference: Reference, subject: Subject
) -> None:
    """Raises WrongResult if a config needs the poison to be one that a maximum or minimum drops."""
    policy = state.program.job.policy
    if isinstance(subject, MadeCall) and not subject.checker and not reference.gaps:
        for byte in (policy.high_poison_byte, policy.low_poison_byte):
            trial = _with_other_poison(state, request, study, byte)
            trial.check(reference, "with other leftovers in unwritten memory: ")


def _with_other_poison(
    state: RunState, request: Message, study: Any, byte: int | None = None
) -> Trial:
    policy = state.program.job.policy
    other_byte = policy.other_poison_byte if byte is None else byte

    def repoisoned(subject: Subject) -> dict[Datum, Any]:
        """What the file allocated while it was imported still has the first."""
        values = {}
        for datum in subject.inputs.data if isinstance(subject, MadeCall) else ():
            original = datum.original
            is_real = has_inexact_type(original) and type_name(original).startswith(("f", "bf"))
            if datum.may_vary and is_real and original.itemsize <= 8:
                if poison.shows_poison(datum.view) and bits.holds_only(
                    original, policy.poison_byte
                ):
                    blank = bits.library_of(original).empty_like(original)
                    values[datum] = poison.fill(other_byte, blank)
        return values

    return Trial(state, request, study, poison_byte=other_byte, values=repoisoned)


def _is_like(got: Any, block: Block) -> bool:
    is_array = is_tensor(got) or is_numpy(got)
    return is_array and (type_name(got), tuple(got.shape)) == (block.type, block.shape)


def _unwritten(state: RunState, got: Any, expected: Any, any_nan: bool) -> tuple[Any, Any]:
    """The untouched elements, and `got` with the first poison in them."""
    policy = state.program.job.policy
    held = poison.find_gaps(policy.poison_byte, any_nan, expected)
    if not held.any():
        return held, got
    unwritten = held & poison.is_poison(policy.other_poison_byte, got)
    library = bits.library_of(got)
    # Torch selects among few unsigned and 8-bit types.
    kind = (
        getattr(library, f"int{8 * got.itemsize}")
        if got.itemsize <= 4 or "int" in type_name(got)
        else got.dtype
    )
    restored = library.where(unwritten, expected.view(kind), got.view(kind)).view(got.dtype)
    if has_inexact_type(expected) and (any_nan or poison.shows_poison(expected)):
        unwritten = held & poison.find_gaps(policy.poison_byte, any_nan, restored)
    return unwritten, restored


def _nans(values: Any) -> int:
    if not bits.is_array(values):
        return sum(value != value for value in (values if isinstance(values, list) else [values]))
    if not has_inexact_type(values):
        return 0
    values = widened(values) if values.itemsize == 1 else values
    return int((values != values).sum())
