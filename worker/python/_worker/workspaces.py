"""Finds the workspaces that nobody declared and that one callable does not show.

One that began uninitialised follows the poison, and one whose size depends on the config shows that
in the callables of other configs. Making those takes time, so it is done only for data that would
otherwise be held against a config.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from . import bits
from .inputs import Datum
from .job import Job
from .link import JobError, MachineError, Message
from .made_call import Known, Role, callable_key
from .subject import Subject

_SECONDS = 20  # after which no further config is made


class Workspaces:
    def __init__(self) -> None:
        self._verdicts: dict[str, dict[str, bool]] = {}  # by the callable, then by name

    def known(self, request: Message) -> set[str]:
        return {name for name, is_workspace in self._of(request).items() if is_workspace}

    def unknown(self, request: Message, data: Iterable[Datum]) -> dict[str, tuple[int, bool]]:
        """By name, the size of each that has no verdict, and whether it was blank."""
        return {
            datum.name: (bits.count_of(datum.original), bits.is_uniform(datum.original))
            for datum in data
            if datum.name not in self._of(request)
        }

    def examine(
        self,
        make: Callable[..., Subject],
        job: Job,
        request: Message,
        data: Mapping[str, tuple[int, bool]],
    ) -> None:
        """`make` is that of RunState."""
        verdicts = self._of(request)
        verdicts.update(dict.fromkeys(data, False))
        wanted = {name: Known(Role.WRITTEN, -1, False, set(), None) for name in data}
        if any(is_blank for _, is_blank in data.values()):
            byte = job.policy.other_poison_byte
            verdicts.update(_poisoned(make(request, wanted, poison_byte=byte), data, byte))
        deadline = time.monotonic() + _SECONDS
        for config in _other_configs(job, request.get("config") or {}):
            if all(verdicts[name] for name in data) or time.monotonic() > deadline:
                break
            if (counts := _counts(make, {**request, "config": config}, wanted)) is not None:
                for name, (count, is_blank) in data.items():
                    verdicts[name] |= counts[name] != count if name in counts else is_blank

    def _of(self, request: Message) -> dict[str, bool]:
        return self._verdicts.setdefault(callable_key(request), {})


def _poisoned(subject: Subject, names: Mapping[str, object], byte: int) -> dict[str, bool]:
    data = (datum for datum in subject.inputs.data if datum.name in names)
    return {datum.name: bits.holds_only(datum.original, byte) for datum in data}


def _counts(make: Callable[..., Subject], request: Message, wanted: Any) -> dict[str, int] | None:
    """None if the config cannot be made, as when it breaks a constraint."""
    try:
        data = make(request, wanted).inputs.data
    except (JobError, MachineError):
        raise
    except Exception:
        return None
    return {datum.name: bits.count_of(datum.original) for datum in data}


def _other_configs(job: Job, config: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Each differs in one parameter. All parameters have had a turn before any has its second."""
    config = {**{name: values[0] for name, values in job.values.items()}, **config}
    others = {
        name: [value for value in values if value != config[name]]
        for name, values in job.values.items()
    }
    for turn in range(max(map(len, others.values()), default=0)):
        for name, values in others.items():
            if turn < len(values):
                yield {**config, name: values[turn]}
