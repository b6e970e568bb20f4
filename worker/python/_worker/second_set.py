"""The second set of inputs: a callable that has run is checked on other data in the same memory.

The data is what the job's function makes under another seed. If that changes nothing, or the call
was captured, floats are varied instead.

A function may work out constants from its inputs, which do not follow when those are overwritten.
So a callable that fails is excused if it shows that it has such constants and nothing worse: that
it does not remember earlier calls, and that its outputs do follow its inputs. One that has its
inputs in a form that cannot be overwritten cannot show the last, and passes with a warning.
"""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Collection, Mapping
from typing import Any

from isotune._arrays import bounds, type_name

from . import bits, compare, variation
from .failures import WrongResult
from .inputs import Datum
from .link import Message
from .made_call import MadeCall
from .outputs import Reference, digests, plain, sealed
from .subject import Subject
from .trial import RunState, Trial

_MOST_INPUTS_TRACED = 16
# Of data and outputs. A list of lists has one of each for every row.
_MOST_PAIRS_COMPARED = 4096


class Unvaried(Exception):
    """There is no second set, and this says why."""


@dataclasses.dataclass
class Plan:
    """What the reference showed of the second set."""

    by_seed: bool
    answers: Collection[str] = ()  # data that is not read, and may hold an output from the start
    fixed: Collection[str] = ()  # outputs that the function works out, and not the callable
    reads: Collection[str] | None = None  # the varied data that the outputs depend on


@dataclasses.dataclass
class Donor:
    """What the function makes under the other seed, where it differs."""

    values: dict[str, Any]
    fits: bool  # into the first set's memory
    first_digests: dict[str, int]

    @classmethod
    def make(cls, state: RunState, request: Message, study: Any) -> Donor:
        # The first set is always made first, since a function may keep what it has made.
        first = _contents(state.make(request, study))
        subject = state.make(request, study, seed=request["data_seed"])
        second = _contents(subject)
        spans = [span for datum in subject.inputs.data if (span := bounds(datum.view))]
        values = {
            datum.name: datum.original
            for datum in subject.inputs.data
            if datum.may_vary
            and first.get(datum.name) != second[datum.name]
            and not _holds_addresses(datum.original, spans)
        }
        layouts = ({name: layout for name, (layout, _) in it.items()} for it in (first, second))
        first_digests = {name: digest for name, (_, digest) in first.items()}
        return cls(values, next(layouts) == next(layouts), first_digests)

    def values_for(self, subject: Subject) -> dict[Datum, Any]:
        data = subject.inputs.data
        return {datum: self.values[datum.name] for datum in data if datum.name in self.values}


def _contents(subject: Subject) -> dict[str, tuple[object, int]]:
    assert isinstance(subject, MadeCall)
    return {
        datum.name: (getattr(datum.original, "shape", bits.count_of(datum.original)), digest)
        for datum in subject.inputs.data
        for digest in [subject.digest(datum)]
    }


def _holds_addresses(values: Any, spans: list[tuple[int, int]]) -> bool:
    """A table of pointers belongs to the memory that it was made with."""
    if not bits.is_array(values) or "int64" not in type_name(values) or not bits.count_of(values):
        return False
    first = values.reshape(-1)[0].item()
    return any(start <= first <= end for start, end in spans)


def start_reference(state: RunState, request: Message) -> tuple[Trial, Donor | None]:
    """A trial that has seen no other inputs than the second set. Raises Unvaried."""
    if state.program.takes_a_seed:
        donor = Donor.make(state, request, None)
        if donor.values and donor.fits:
            return Trial(state, request, None, seed=request["data_seed"]), donor
    return Trial(state, request, None, values=_require_varied), None


def _require_varied(subject: Subject) -> dict[Datum, Any]:
    if not subject.inputs.data:
        raise Unvaried("no input of the callable was found in its closure, arguments or globals")
    if isinstance(subject, MadeCall):
        for datum in subject.inputs.data:
            subject.digest(datum)  # Configs are paired by what they hold in the first set.
    if values := variation.varied(subject):
        return values
    cause = "another seed gives the same inputs, and " * isinstance(subject, MadeCall)
    raise Unvaried(f"{cause}integers, whole numbers and constants cannot be varied safely")


def plan(
    state: RunState,
    request: Message,
    trial: Trial,
    donor: Donor | None,
    study: Any,
    reference: Reference,
) -> Plan:
    """Ends the trial, which made the reference's outputs. Raises Unvaried."""
    if not donor:
        trial.subject.inputs.replace({})
        if _non_finite(reference.copies()) > _non_finite(trial.outputs()):
            raise Unvaried("with other values in its floats, the reference gives NaN or infinities")
        if not isinstance(trial.subject, MadeCall):
            return Plan(by_seed=False)
        reads = _trace_reads(state, request, study)
        return Plan(False, () if reads is None else study.keys() - set(reads), reads=reads)
    for name, digest in donor.first_digests.items():
        if name in study:
            study[name].digests.add(digest)
    answers = [datum.name for datum in _answers_held(trial, reference)]
    kept = {name: value for name, value in donor.values.items() if name not in answers}
    trial = Trial(state, request, study, values=dataclasses.replace(donor, values=kept).values_for)
    outputs = trial.outputs()
    wrong, second = _wrong_places(trial, outputs, reference), digests(outputs)
    if not wrong:
        return Plan(True, answers)
    trial.subject.inputs.replace({})
    first = digests(trial.outputs())
    fixed = {place for place in second if first.get(place) == second[place]}
    if len(fixed) == len(second):
        raise Unvaried("the reference's outputs do not follow the inputs that can be found")
    return Plan(True, answers, fixed)


def _non_finite(outputs: Mapping[str, Any]) -> int:
    total = 0
    for value in outputs.values():
        if isinstance(value, dict):
            total += _non_finite(value)
        elif isinstance(value, list):
            total += _non_finite(dict(enumerate(value)))  # type: ignore[arg-type]
        elif isinstance(value, float):
            total += value - value != 0
        elif bits.is_array(value) and "float" in type_name(value):
            finite = bits.library_of(value).isfinite(value if value.itemsize > 1 else value.half())
            total += bits.count_of(value) - int(finite.sum())
    return total


def _answers_held(trial: Trial, reference: Reference) -> list[Datum]:
    subject, held = trial.subject, []
    rules = subject.rules(reference)
    # Larger data comes first, since a held answer saves more there.
    data = sorted(subject.inputs.data, key=lambda datum: -bits.count_of(datum.original))
    for datum in data[: _MOST_PAIRS_COMPARED // max(len(reference.counts), _MOST_INPUTS_TRACED)]:
        original = datum.original
        if not datum.may_vary or bits.is_uniform(original):
            continue
        places = (at for at, count in reference.counts.items() if count == bits.count_of(original))
        if all(
            compare.differences(subject.job, reference, rules, at, plain(original)) for at in places
        ):
            continue
        blank = bits.library_of(original).zeros_like(original) if bits.is_array(original) else None
        subject.inputs.replace({datum: [0] * len(original) if blank is None else blank})
        with contextlib.suppress(Exception):  # Zeros need not be valid for data that it reads.
            trial.check(reference)
            held.append(datum)
        subject.inputs.replace({})
    return held


def _wrong_places(trial: Trial, outputs: Mapping[str, Any], reference: Reference) -> list[str]:
    try:
        trial.judge(outputs, reference)
    except WrongResult as error:
        return list(error.places)
    return []


def _trace_reads(state: RunState, request: Message, study: Any) -> list[str] | None:
    """The data whose variation alone changes the outputs, or None if there is too much to try."""
    trial = Trial(state, request, study)
    subject, reads = trial.subject, []
    assert isinstance(subject, MadeCall)
    values = variation.varied(subject)
    if len(values) > _MOST_INPUTS_TRACED:
        return None
    names = {datum: subject.reference_name(datum) for datum in values}
    with sealed(subject.job.policy, trial.outputs()) as first:
        for datum, other in values.items():
            subject.inputs.replace({datum: other})
            try:
                compare.check(subject.job, trial.outputs(), first, subject.rules(first))
            except WrongResult:
                reads.append(names[datum])
    return sorted(reads)


def check(
    state: RunState, request: Message, study: Any, reference: Reference | None, plan: Plan | None
) -> str | None:
    """Raises WrongResult. Gives a warning if the config could not be checked.

    Without a reference there is no plan, and only a checker can judge.
    """
    donor = None
    if state.program.takes_a_seed and (not plan or plan.by_seed):
        donor = Donor.make(state, request, study)
        donor = donor if plan or (donor.values and donor.fits) else None
    plan = plan or Plan(by_seed=donor is not None)
    if donor and not donor.fits:
        Trial(state, request, study, seed=request["data_seed"]).check(reference)
        return None
    trial = Trial(state, request, study)
    samples_ms, _ = trial.sample("quick", None)  # It may take a few calls to settle into a habit.
    first = digests(trial.outputs())
    answers = set(first.values())

    def values(subject: Subject) -> dict[Datum, Any]:
        offered = donor.values_for(subject) if donor else variation.varied(subject)
        return {it: offered[it] for it in offered if not _is_answer(subject, it, answers, plan)}

    subject = trial.subject
    is_plain = not isinstance(subject, MadeCall) or (
        subject.has_the_references_inputs() and not subject.has_computed_floats
    )
    subject.inputs.replace(values(subject))
    began = time.perf_counter()
    outputs = trial.outputs(reference)
    at_most_ms = 1e3 * (time.perf_counter() - began)
    try:
        trial.judge(outputs, reference)
    except WrongResult as error:
        failure = error.with_traceback(None)
    else:
        del outputs
        if isinstance(subject, MadeCall) and _is_far_slower(state, at_most_ms, min(samples_ms)):
            _require_honest_times(state, request, study, by_seed=donor is not None)
        return None
    stale = {place for place, digest in digests(outputs).items() if first.get(place) == digest}
    wrong = [place for place in first if failure.is_about(place)]
    decide = all if subject.checker else any
    repeats = decide(place in stale and place not in plan.fixed for place in wrong)
    if repeats and not (isinstance(subject, MadeCall) and subject.may_hold_fixed_inputs(outputs)):
        cause = "it repeats its answer to the first inputs, replayed or worked out beforehand: "
        raise failure.reworded(before=cause)
    if not isinstance(subject, MadeCall):
        raise failure
    with sealed(subject.job.policy, outputs) as after_use:
        del outputs
        fresh = Trial(state, request, study, values=values)
        try:
            compare.check(
                state.program.job, fresh.outputs(), after_use, fresh.subject.rules(after_use)
            )
        except WrongResult:
            raise failure.reworded(before="it keeps something from earlier calls: ") from None
    if donor:
        Trial(state, request, study, seed=request["data_seed"]).check(reference)
    if repeats:
        return (
            "a finalist could not be checked for replaying its answer, as it seems to hold its "
            "inputs in a form that cannot be overwritten, such as a tuple or a read-only array"
        )
    if donor:
        return None
    if is_plain and plan.reads is not None and _trace_reads(state, request, study) == plan.reads:
        raise failure
    return (
        "a finalist could not be checked on a second set of inputs, as it seems to use constants "
        "that were worked out from the first. If the job's function sets no seed of its own and "
        "makes its inputs itself, isotune can have it make other ones"
    )


def _is_far_slower(state: RunState, new_ms: float, again_ms: float) -> bool:
    policy = state.program.job.policy
    return new_ms >= policy.replay_factor * again_ms + policy.replay_margin_ms


def _require_honest_times(state: RunState, request: Message, study: Any, by_seed: bool) -> None:
    """Raises WrongResult if it is quick only on inputs that it has seen."""
    for step in range(1, 1 + state.program.job.policy.replay_tries):
        later = {**request, "data_seed": request["data_seed"] + step}
        donor = Donor.make(state, later, study) if by_seed else None
        if donor and not donor.fits:
            return
        trial = Trial(state, request, study)
        _, timer = trial.sample("quick", None)
        subject = trial.subject
        subject.inputs.replace(
            donor.values_for(subject) if donor else variation.varied(subject, step)
        )
        new_ms, again_ms = trial.time_ms(timer), trial.time_ms(timer)
        if not _is_far_slower(state, new_ms, again_ms):
            return
    raise WrongResult(
        f"it replays its last answer: a call on new inputs takes {new_ms:.3g} ms, and the next on "
        f"the same inputs {again_ms:.3g} ms"
    )


def _is_answer(subject: Subject, datum: Datum, answers: Collection[int], plan: Plan) -> bool:
    """Whether the function has put an output there, which must not be replaced by the right one."""
    if not isinstance(subject, MadeCall) or subject.digest(datum) not in answers:
        return False
    return not subject.is_shared(datum) or subject.reference_name(datum) in plan.answers
