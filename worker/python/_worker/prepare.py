"""Answers `prepare`: makes the reference's outputs, and makes sure that they are fit to be that."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pickle
from collections.abc import Iterator, Sequence
from typing import Any

from isotune._driver import DriverError
from isotune._parcels import Reader, Writer

from . import gaps, second_set
from .allocations import allocations
from .failures import OutOfBounds, WrongResult, summary
from .link import JobError, MachineError, Message
from .outputs import Block, Gaps, Reference, UncheckableError, seal
from .trial import RunState, Trial

# An output of at least this many elements is sparse if under this share of them is written.
_LARGE_OUTPUT, _SPARSE_SHARE = 64, 1 / 8


@dataclasses.dataclass
class Notes:
    """What later requests need to know beside the outputs. It may be too large for a message."""

    study: Any = None
    gaps: dict[str, Gaps] = dataclasses.field(default_factory=dict)
    plan: second_set.Plan | None = None


def read_shared(request: Message, fds: Sequence[int]) -> tuple[Notes, Reference | None]:
    if not (request.get("shared") or {}).get("checked"):
        return Notes(), None
    notes: Notes = pickle.loads(Reader(fds[:1]).description)
    return notes, Reference(fds[1:], notes.gaps)


def prepare(state: RunState, request: Message) -> tuple[Message, list[int]]:
    result: Message = {"outcome": "ok", "shared": {}}
    if not request.get("unit"):
        return result, []
    with contextlib.ExitStack() as undo:
        try:
            make = _second_set if request.get("data_seed") else _first_set
            notes, fds = make(state, request, result, undo)
        except UncheckableError as error:
            raise JobError(f"{state.program.job.source}: {error}") from error
        except second_set.Unvaried as cause:
            return {**result, "unvaried": str(cause)}, []
        with contextlib.closing(Writer([])) as writer:
            fds = writer.seal(pickle.dumps(notes)) + fds
        undo.pop_all()
    return {**result, "shared": {"checked": True}}, fds


def _seal(trial: Trial, undo: contextlib.ExitStack) -> tuple[Any, list[int]]:
    study = trial.subject.study(trial.call)
    fds = seal(trial.subject.job.policy, trial.outputs())
    for fd in fds:
        undo.callback(os.close, fd)
    return study, fds


def _check_itself(trial: Trial, reference: Reference) -> None:
    has_checker = trial.subject.checker
    trial.check(
        reference,
        "the reference's own outputs fail: "
        if has_checker
        else "the reference does not agree with itself: ",
    )


def _first_set(
    state: RunState, request: Message, result: Message, undo: contextlib.ExitStack
) -> tuple[Notes, list[int]]:
    trial = Trial(state, request, None)
    study, fds = _seal(trial, undo)
    reference, job = Reference(fds), state.program.job
    trial.subject.rules(reference).require_names(job.outputs, reference.places())
    warnings = [*state.program.warnings(), _emptiness(trial, reference), _lost_kernels(state)]
    if request["unit"] == "candidate":
        warnings.append(trial.sample("quick", None)[1].caveat())
    try:
        _check_itself(trial, reference)
    except WrongResult:
        gaps.find(state, request, study, reference)  # Poison would be the better explanation.
        raise
    found = gaps.find(state, request, study, reference)
    state.phases.mark("reference")
    result["warnings"] = [*filter(None, warnings), *_sparseness(reference, found)]
    if found:
        result["gaps"] = True
    return Notes(study, found), fds


def _second_set(
    state: RunState, request: Message, result: Message, undo: contextlib.ExitStack
) -> tuple[Notes, list[int]]:
    try:
        trial, donor = second_set.start_reference(state, request)
        study, fds = _seal(trial, undo)
        reference = Reference(fds)
        _check_itself(trial, reference)
        plan = second_set.plan(state, request, trial, donor, study, reference)
    except (JobError, MachineError, DriverError, second_set.Unvaried):
        raise
    except Exception as error:
        if allocations.have_caused(error):
            raise
        is_worded = isinstance(error, (WrongResult, OutOfBounds))
        cause = str(error) if is_worded else f"the reference fails with {summary(error)}"
        raise second_set.Unvaried(f"on other inputs, {cause}") from error
    return Notes(study, plan=plan), fds


def _emptiness(trial: Trial, reference: Reference) -> str | None:
    values = [value for value in _elements(reference) if value is not None]
    if not values:
        return trial.subject.advice_if_unchecked
    if not any(size and size == size for size in values):
        return "the reference's outputs are all zero or were never written"
    return None


def _elements(reference: Reference) -> Iterator[Any]:
    """With the count of its ordinary values in place of an array."""
    for leaf in reference.leaves.values():
        if isinstance(leaf, Block):
            yield leaf.survey.count + leaf.survey.huge
        else:
            yield from leaf if isinstance(leaf, list) else [leaf]


def _sparseness(reference: Reference, found: dict[str, Gaps]) -> Iterator[str]:
    for place, (unwritten, _) in found.items():
        count = reference.counts[place]
        written = count - unwritten
        if count >= _LARGE_OUTPUT and written < _SPARSE_SHARE * count and " (" not in place:
            yield (
                f"the reference writes only {written} of the {count} elements of {place}, so "
                "checking it proves little"
            )


def _lost_kernels(state: RunState) -> str | None:
    if not state.context or state.kernels:
        return None
    return (
        "the driver cannot compile PTX, so shared memory is not poisoned and another program's use "
        "of the GPU is not noticed"
    )
