"""One config's callable, and what counts as its outputs.

Those are what it returns and the data that the reference changes. All other data that it can reach
must stay as it was, unless that is a workspace.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Collection
from typing import Any

from isotune import running

from .failures import WrongResult
from .inputs import Datum, Inputs
from .job import Job
from .outputs import Reference, plain
from .rules import Rules


class Subject(abc.ABC):
    advice_if_unchecked: str

    def __init__(self, job: Job, function: Callable[[], Any], inputs: Inputs) -> None:
        self.job, self.function, self.inputs = job, function, inputs
        self.checker: Callable[..., object] | None = None
        self.settings: dict[str, dict[str, Any]] = job.outputs  # by name
        self.aliases: dict[str, list[str]] = {}  # for an output, its other names
        self.written: dict[Datum, str] = {}  # with the reference's name for each
        self.free: set[Datum] = set()  # neither compared nor bound to stay
        self.is_studied = False

    @abc.abstractmethod
    def study(self, call: Callable[[], Any]) -> Any:
        """Learns from the reference's calls what it writes. Other processes `adopt` the answer."""

    @abc.abstractmethod
    def adopt(self, study: Any) -> None: ...

    def outputs(self, returned: Any, reference: Reference | None = None) -> dict[str, Any]:
        """What is to be checked after a call, in plain form and by name."""
        outputs = {"result": plain(returned)}
        if not self.is_studied:  # There is no reference, and so no telling what may change.
            data = () if returned is not None else filter(self.is_bound, self.inputs.data)
            return {**outputs, **{datum.name: plain(datum.value) for datum in data}}
        for datum in self.trespasses(returned):
            raise WrongResult(self.trespass_in_words(datum))
        for datum, name in self.written.items():
            if not running.is_scratch(datum.value):
                outputs[name] = plain(datum.value)
        return outputs

    def is_bound(self, datum: Datum) -> bool:
        is_exempt = datum in self.written or datum in self.free
        return not is_exempt and not running.is_scratch(datum.value)

    def trespasses(self, returned: Any) -> list[Datum]:
        """What the last call changed and should not have."""
        return self.inputs.changed(filter(self.is_bound, self.inputs.data))

    def trespass_in_words(self, datum: Datum) -> str:
        return f"{datum.name.partition(' (')[0]} was written, and the reference leaves it alone"

    def rules(self, reference: Reference) -> Rules:
        return Rules(self.job.tolerance, self.settings, self.aliases, reference.has_floats)

    def arguments(self) -> dict[str, Any]:
        """For a checker: the inputs by name, as they were before the call."""
        return {datum.name: copy_of(datum) for datum in self.inputs.data}

    def unwritten_nans(self) -> Collection[str]:
        """The outputs in which any NaN, and not only the poison, may be an unwritten element."""
        return ()

    def discard(self) -> None:
        """Frees its memory, whoever still holds this object."""
        self.inputs.put_back()
        vars(self).clear()


def copy_of(datum: Datum) -> Any:
    original = plain(datum.original)
    if hasattr(original, "clone"):
        return original.to(datum.view.device, copy=True)
    return original.copy() if hasattr(original, "copy") else original
