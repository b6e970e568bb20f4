"""The callable that a job's function made. Each config has data of its own, which is paired with
the reference's by name, or else by what it holds at first.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import json
import math
import numbers
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, ValuesView
from typing import Any

from isotune import running
from isotune._arrays import bounds, is_numpy, is_tensor

from . import bits
from .failures import WrongResult
from .inputs import Datum, Inputs, is_data
from .job import Job
from .link import Message
from .outputs import Reference, named_leaves, plain, returned_parts
from .reach import Named, Walk
from .rules import covers
from .subject import Subject
from .tolerance import has_inexact_type

# A float with a longer spelling is taken to be computed, and not written in the source.
_LITERAL_CHARACTERS = 8
# Fewer numbers in tuples and dicts are taken for shapes and settings.
_LEAST_FIXED_NUMBERS = 16


class Role(enum.Enum):
    READ = enum.auto()
    WRITTEN = enum.auto()
    FREE = enum.auto()  # a workspace, or a buffer that is checked as what is returned


@dataclasses.dataclass
class Known:
    """One of the reference's data."""

    role: Role
    count: int
    is_blank: bool
    digests: set[int]  # of what it holds at first, in each set of inputs
    returned_at: str | None


class _Returned:
    """What a call returned. A list of lists has a part for each row, and so has the data."""

    def __init__(self, value: Any) -> None:
        self.parts = returned_parts(value)
        self._places = {id(part): place for place, part in reversed(self.parts.items())}
        self._spans = [(at, span) for at, part in self.parts.items() if (span := bounds(part))]

    def places_of(self, datum: Datum) -> list[str]:
        """Where some or all of it is returned."""
        if span := bounds(datum.value):
            return [at for at, (first, last) in self._spans if span[0] <= last and first <= span[1]]
        return [self._places[id(datum.value)]] if id(datum.value) in self._places else []


class MadeCall(Subject):
    advice_if_unchecked = (
        "the callable returns nothing and changes nothing but workspaces, so no config is checked: "
        "return its outputs"
    )

    def __init__(self, job: Job, function: Callable[[], Any], variables: list[Named]) -> None:
        """`variables` are those of the function that made it."""
        super().__init__(job, function, Inputs())
        self.workspaces: set[str] = set()  # that were found by making other callables
        self.has_computed_floats = False
        self._variables = variables
        self._walk = Walk(function, job.user_folder)
        self._known: dict[str, Known] = {}
        self._names: dict[int, dict[int, list[str]]] = {}  # of those, by count and by digest
        self._pairs: dict[Datum, Known] = {}
        self._missing: list[str] = []  # what the reference updates and this does not have
        self._reached = 0  # of the data, which come before what `include` adds
        self._digests: dict[Datum, int] = {}
        self._fixed: list[tuple[Any, float]] = []  # what is no datum, with its count of numbers
        for name, value in self._walk.from_roots([("self", function)]):
            if isinstance(value, numbers.Real):
                is_whole = isinstance(value, numbers.Integral)
                self.has_computed_floats |= not is_whole and len(str(value)) > _LITERAL_CHARACTERS
                continue
            before = len(self.inputs.data)
            self.inputs.save(functools.partial(self._walk.unique, name), value)
            if len(self.inputs.data) == before:
                if count := math.inf if self._walk.is_closed(value) else _numbers_in(value):
                    self._fixed.append((value, count))

    def keep_only(self, names: Collection[str]) -> None:
        """Other data is still restored."""
        self.inputs.data[:] = [datum for datum in self.inputs.data if datum.name in names]

    def include(self, counts: Mapping[str, int | None]) -> None:
        """Adds data that its maker has and it does not use, as when it skips an update.

        That is data of those names, or of those sizes. The maker's other variables are let go.
        """
        self._reached = len(self.inputs.data)
        missing = counts.keys() - {datum.name for datum in self.inputs.data}
        sizes = {counts[name] for name in missing}
        for name, value in self._walk.from_roots(self._variables if missing else ()):
            if is_data(value) and (name in missing or bits.count_of(value) in sizes):
                self.inputs.save(functools.partial(self._walk.unique, name), value)
        self._variables = []
        self._walk = Walk(None, self.job.user_folder)

    def digest(self, datum: Datum) -> int:
        """Of what it held when this was first asked."""
        if datum not in self._digests:
            original = datum.original
            self._digests[datum] = bits.digest(
                original if bits.is_array(original) else plain(original)
            )
        return self._digests[datum]

    def study(self, call: Callable[[], Any]) -> dict[str, Known]:
        self.inputs.restore_all()
        returned = _Returned(call())
        changed = set(self.inputs.changed(self.inputs.data))
        spare = {datum for datum in self.inputs.data if self._is_workspace(datum, returned)}
        study = {}
        for datum in self.inputs.data:
            role = Role.WRITTEN if datum in changed else Role.READ
            is_blank = bits.is_uniform(datum.original)
            places = returned.places_of(datum)
            is_returned = any(bits.are_aliases(datum.value, returned.parts[at]) for at in places)
            place = places[0] if places else None
            inside = spare if bits.is_array(datum.value) else ()
            if datum in spare or any(bits.contains(datum.value, other.value) for other in inside):
                role = Role.FREE
            elif is_returned and (is_blank or role is Role.READ):
                role = Role.FREE
            elif place and self.began_poisoned(datum):
                role = Role.FREE
            count = bits.count_of(datum.original)
            study[datum.name] = Known(role, count, is_blank, {self.digest(datum)}, place)
        self.adopt(study)
        return study

    def adopt(self, study: dict[str, Known]) -> None:
        self._known, self.is_studied = study, True
        self.written, self.free, self._pairs = {}, set(), {}
        self.aliases = {name: [it.returned_at] for name, it in study.items() if it.returned_at}
        for name, (place,) in list(self.aliases.items()):
            self.aliases.setdefault(place, []).append(name)
        self._names = {}
        for name in sorted(study, key=lambda name: study[name].role is not Role.WRITTEN):
            for digest in study[name].digests:
                self._names.setdefault(study[name].count, {}).setdefault(digest, []).append(name)
        unpaired = dict(study)
        self._pair_off(self.inputs.data[: self._reached], unpaired)
        self._pair_off(self.inputs.data[self._reached :], unpaired)
        self._missing = [
            name
            for name, known in unpaired.items()
            if known.role is Role.WRITTEN and not known.is_blank and not known.returned_at
        ]

    def outputs(self, returned: Any, reference: Reference | None = None) -> dict[str, Any]:
        outputs, parts = super().outputs(returned), returned_parts(returned)
        for name in self._missing:
            raise WrongResult(f"the reference changes {name}, and this config has no such data")
        for datum, name in self.written.items():
            place = self._known[name].returned_at
            # What is returned where the reference returns it need not be compared twice.
            is_twice = reference and place and bits.are_aliases(datum.value, parts.get(place))
            if is_twice or (place and self.checker):
                outputs.pop(name, None)
        return outputs

    def trespasses(self, returned: Any) -> list[Datum]:
        changed = super().trespasses(returned)
        parts = _Returned(returned if changed else None)
        return [datum for datum in changed if not self._may_write(datum, parts)]

    def trespass_in_words(self, datum: Datum) -> str:
        advice = "; if it is a workspace, mark it with isotune.scratch()"
        return super().trespass_in_words(datum) + advice * bits.is_uniform(datum.original)

    def possible_workspaces(self, returned: Any) -> list[Datum]:
        """What the last call changed, that may yet turn out to be exempt."""
        parts = _Returned(returned)
        changed = self.trespasses(returned) if self.is_studied else super().trespasses(returned)
        return [
            datum
            for datum in changed
            if not parts.places_of(datum) and not self._is_workspace(datum, parts)
        ]

    def began_poisoned(self, datum: Datum) -> bool:
        """The bits of an integer prove nothing: the poison is -1."""
        original, policy = datum.original, self.job.policy
        return has_inexact_type(original) and any(
            bits.holds_only(original, byte)
            for byte in (policy.poison_byte, policy.other_poison_byte)
        )

    def is_shared(self, datum: Datum) -> bool:
        """Whether the reference has the same values."""
        return self._twin(datum, self._known) is not None

    def has_the_references_inputs(self) -> bool:
        """And no others, as it would if either had packed or converted some."""
        own = [datum for datum in self.inputs.data if not bits.is_uniform(datum.original)]
        return all(map(self.is_shared, own)) and not self._lacking()

    def may_hold_fixed_inputs(self, outputs: Mapping[str, Any]) -> bool:
        """Whether inputs that it lacks may be there in a form that cannot be overwritten, such as
        a tuple or a sparse matrix. A copy of one of its outputs is no input.
        """
        lacking = sum(known.count for known in self._lacking())
        enough = min(lacking, _LEAST_FIXED_NUMBERS)
        if not lacking or sum(count for _, count in self._fixed) < enough:
            return False
        answers = _contents(outputs)
        return sum(count for it, count in self._fixed if not _is_among(it, answers)) >= enough

    def _lacking(self) -> list[Known]:
        """The reference's inputs that it does not have."""
        own = {self.digest(it) for it in self.inputs.data if not bits.is_uniform(it.original)}
        return [it for it in self._known.values() if not it.is_blank and own.isdisjoint(it.digests)]

    def reference_name(self, datum: Datum) -> str:
        if datum.name in self._known:
            return datum.name
        return self._twin(datum, self._known) or datum.name

    def _pair_off(self, data: list[Datum], unpaired: dict[str, Known]) -> None:
        strangers = []
        for datum in data:
            known = unpaired.get(datum.name)
            if known and known.count == bits.count_of(datum.original):
                self._pair(datum, datum.name, unpaired.pop(datum.name))
            elif known and not self.job.reference_function:
                self.workspaces.add(datum.name)  # Its size depends on the config.
                del unpaired[datum.name]
            else:
                strangers.append(datum)
        # Digests take time, and what the reference only reads needs no partner until it changes.
        counts = {known.count for known in unpaired.values() if known.role is Role.WRITTEN}
        for datum in strangers:
            if bits.count_of(datum.original) in counts and (name := self._twin(datum, unpaired)):
                self._pair(datum, name, unpaired.pop(name))

    def _pair(self, datum: Datum, name: str, known: Known) -> None:
        self._pairs[datum] = known
        if known.role is Role.WRITTEN:
            self.written[datum] = name
        elif known.role is Role.FREE:
            self.free.add(datum)

    def _twin(self, datum: Datum, among: Mapping[str, Known]) -> str | None:
        """One that the reference writes is preferred."""
        by_digest = self._names.get(bits.count_of(datum.original))
        twins = by_digest.get(self.digest(datum), ()) if by_digest else ()
        return next((name for name in twins if name in among), None)

    def _is_workspace(self, datum: Datum, returned: _Returned) -> bool:
        if running.is_scratch(datum.value):
            return True
        if returned.places_of(datum) or _is_named(datum, self.job.outputs):
            return False
        return datum.name in self.workspaces or self.began_poisoned(datum)

    def _may_write(self, datum: Datum, returned: _Returned) -> bool:
        known = self._pairs.get(datum) or self._known.get(self._twin(datum, self._known) or "")
        is_input = bool(known and known.role is Role.READ)
        if returned.places_of(datum):
            # It may return a buffer of its own, and not an input that it has overwritten.
            return not is_input or bits.is_uniform(datum.original)
        if self._is_workspace(datum, returned):
            return True
        open_data: Iterable[Datum] = (
            other
            for other in self.inputs.data
            if not self.is_bound(other) or self._is_workspace(other, returned)
        )
        if is_input or not bits.is_array(datum.value):
            return False
        return any(bits.overlap(datum.value, other.value) for other in open_data)


def callable_key(request: Message) -> str:
    return json.dumps([request.get("unit"), request.get("config")], sort_keys=True)


def written_counts(study: Mapping[str, Known] | None) -> dict[str, int | None]:
    return {name: it.count for name, it in (study or {}).items() if it.role is Role.WRITTEN}


def _numbers_in(value: Any) -> int:
    if is_numpy(value) or is_tensor(value):
        return bits.count_of(value)
    if not isinstance(value, (tuple, dict, set, frozenset, deque, ValuesView)):
        return 0
    parts = value.values() if isinstance(value, dict) else value
    return sum(type(part) in (int, float, complex) for part in parts)


def _contents(values: Mapping[str, Any]) -> set[int]:
    """Digests that are the same for an array and for a list of its numbers."""
    leaves = (leaf for _, leaf in named_leaves(values))
    return {bits.digest(it.reshape(-1).tolist() if bits.is_array(it) else it) for it in leaves}


def _is_among(value: Any, answers: set[int]) -> bool:
    with contextlib.suppress(Exception):  # What cannot be checked was not returned.
        return _contents({"": plain(value)}) <= answers
    return False


def _is_named(datum: Datum, names: Collection[str]) -> bool:
    return any(covers(name, datum.name) for name in names)
