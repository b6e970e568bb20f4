"""What the job says is right for each output, which it names as the messages do."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .link import JobError

_NAMES_SHOWN = 20


@dataclasses.dataclass(frozen=True)
class Rule:
    tolerance: Mapping[str, float]  # for floats: `rtol` and `atol`, where they are given
    integer_atol: float
    mismatch: float
    any_order: bool

    def mismatches_allowed(self, elements: int) -> int:
        # So that 0.29 of 100 is 29, though the product rounds to less.
        return int(self.mismatch * elements * (1 + 1e-12))


@dataclasses.dataclass(frozen=True)
class Rules:
    common: Mapping[str, float]
    by_name: Mapping[str, Mapping[str, Any]]
    aliases: Mapping[str, Sequence[str]]  # for a place, its other names
    has_floats: bool  # among the outputs

    def at(self, place: str) -> Rule:
        """The members under a longer name override those under a shorter one."""
        places = (place, *self.aliases.get(place, ()))
        own: dict[str, Any] = {}
        for name in sorted(self.by_name, key=len):
            if any(covers(name, each) for each in places):
                own |= {
                    key: value for key, value in self.by_name[name].items() if value is not False
                }
        given = {**self.common, **own}
        # An atol that was meant for floats must not loosen the indices or counts beside them.
        integer_atol = (own if self.has_floats else given).get("atol", 0)
        tolerance: dict[str, float] = {key: given[key] for key in ("rtol", "atol") if key in given}
        return Rule(tolerance, integer_atol, given.get("mismatch", 0), "any_order" in given)

    def reach_into(self, place: str) -> bool:
        """Whether a part of it has rules of its own."""
        return any(name.startswith(f"{place}[") for name in self.by_name)

    def without_mismatch(self) -> Rules:
        by_name = {name: {**members, "mismatch": 0} for name, members in self.by_name.items()}
        return dataclasses.replace(self, common={**self.common, "mismatch": 0}, by_name=by_name)

    def require_names(self, names: Iterable[str], places: Sequence[str]) -> None:
        known = [name for place in places for name in (place, *self.aliases.get(place, ()))]
        for name in names:
            if not any(covers(name, place) for place in known):
                shown = list(dict.fromkeys(known))
                listed = ", ".join(shown[:_NAMES_SHOWN]) + ", ..." * (len(shown) > _NAMES_SHOWN)
                raise JobError(f"outputs: there is no output {name}; there are: {listed or 'none'}")


def covers(name: str, place: str) -> bool:
    """Whether the place is that output, or lies in it."""
    return place == name or (place.startswith(name) and place[len(name)] in "[.# ")
