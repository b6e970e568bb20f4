"""From a kernel's call to its winner: the store first, and a search only if that has none."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple, Optional, TypeVar

import torch

from .._capture import CannotSend, Checks, capture
from .._internals.torch import VERSIONS
from .._internals.triton import map_argument
from .._pickling import fingerprint
from ..commands import Answer
from ..errors import BadJobError, DaemonError, NotStoredError, NoWorkingConfigError
from . import report
from .session import Job, session
from .settings import Settings, switch

_UNKNOWN_METHOD = -32601
# The daemon's warnings that the advice says better, and what it tells those who have a job file.
_DISAGREEMENT = re.compile("contradict the reference|no other agrees with it")
_ADVICE_FOR_JOBS = ": name a config"
# Every kernel with atomic sums gets this warning, so only the summary line reports it.
_VARIES = "differs from launch to launch"
# The warnings of the worker's prepare.py that a check could not have failed.
_BLIND = re.compile("all zero|no config is checked")
# What Triton and Helion specialise a pointer on.
POINTER_ALIGNMENT = 16


@dataclasses.dataclass
class Call:
    function: Any  # the kernel's Python function
    arguments: dict[str, Any]
    source: str
    job: dict[str, Any]  # its space, and whatever else differs between the libraries
    key: dict[str, Any]  # what else the winner depends on, besides the tensors
    settings: Settings
    recipe: Callable[[], object]  # called only if there is something to tune
    details: Collection[object] = ()  # outside the key, and may yet make the winner wrong
    accumulators: Collection[str] = ()
    force: bool = False


def find_winner(call: Call) -> Answer:
    """The job's results. Raises CannotSend or NoWorkingConfigError."""
    if objection := VERSIONS.objection(torch.__version__):
        raise CannotSend(objection)
    try:
        with contextlib.closing(_Search(call)) as search:
            results = search.results()
    except (BadJobError, DaemonError) as error:
        is_older = error.code == _UNKNOWN_METHOD
        cause = "the daemon is of an older release; run `isotune stop`" if is_older else str(error)
        raise CannotSend(cause) from error
    # For stored results too: a doubt about the winner does not go away.
    advice = _advice(call, results)
    for warning in filter(None, [advice, *results.get("warnings", ())]):
        if not (advice and _DISAGREEMENT.search(warning)) and _VARIES not in warning:
            report.warn(results["name"], warning.partition(_ADVICE_FOR_JOBS)[0])
    return results


def _name_for_daemon(gpu: torch.device) -> str:
    """As CUDA_VISIBLE_DEVICES takes it. A MIG instance is found only under its own prefix."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if instance := "".join(each for each in listed[gpu.index or 0 :][:1] if "MIG-" in each):
        return instance
    properties = torch.cuda.get_device_properties(gpu)
    return f"{'MIG' if ' MIG ' in properties.name else 'GPU'}-{properties.uuid}"


class _Found(NamedTuple):
    job: Job  # that has the winner
    results: Answer


_Finding = TypeVar("_Finding", _Found, Optional[_Found])


class _Search:
    """Calls that differ only outside the key share a job, as they share a config in the library.

    The winner was checked on one of them, perhaps long ago, so it is checked again on any other.
    A call at which it is wrong gets a job of its own.
    """

    def __init__(self, call: Call) -> None:
        self._call = call
        self._fds: list[int] = []
        settings, tensors = call.settings, list(_tensors(call.arguments))
        self._gpu = next((tensor.device for _, tensor in tensors if tensor.is_cuda), None)
        self._checks = Checks(settings.scratch, sorted(call.accumulators), settings.by_output())
        self._force = call.force or switch("ISOTUNE_FORCE") is True
        key = {**call.key, "tensors": _describe(tensors), **dataclasses.asdict(self._checks)}
        key |= {"checker": fingerprint(settings.checker)} if settings.checker else {}
        layouts = [(tensor.shape, tensor.stride()) for _, tensor in tensors]
        sizes = [value for value in call.arguments.values() if isinstance(value, int)]
        self._details = fingerprint(repr((layouts, sizes)), *call.details)
        members = {
            **call.job,
            "name": re.sub(r"[^A-Za-z0-9_]", "_", call.function.__name__)[:64],
            "description": self._details,  # stored with the job, and no part of its key
            "gpu": self._gpu is not None,
            "budget": {**call.job["budget"], **settings.budget},
            "tolerance": {**call.job.get("tolerance", {}), **settings.tolerance},
        }
        members |= {"deterministic": True} if settings.deterministic else {}
        members |= {"timing": settings.timing} if settings.timing else {}
        if settings.wait:
            members["timeouts"] = {**call.job.get("timeouts", {}), "wait_seconds": settings.wait}
        params = {"visible_devices": _name_for_daemon(self._gpu)} if self._gpu else {}
        self._shared = Job(call.source, members, key, params)
        self._own = self._shared._replace(key={**key, "details": self._details})

    def results(self) -> Answer:
        if own := self._stored(self._own):
            return (self._tune(self._own) if self._force else own).results
        stored = None if self._force else self._stored(self._shared)
        job, results = stored or self._tune(self._shared)
        was_blind = stored and any(map(_BLIND.search, results.get("warnings", ())))
        is_checked = results["spec"].get("description") == self._details and not was_blind
        if is_checked or self._is_capturing():
            return results
        params = {**job.params, "config": results["best"]["config"]}
        verified = session.ask("verify", job._replace(params=params), None, self._parcel())
        return results if verified["outcome"] == "ok" else self._tune(self._own).results

    def close(self) -> None:
        while self._fds:
            os.close(self._fds.pop())

    def _stored(self, job: Job) -> _Found | None:
        try:
            answer = session.ask("best", job)
        except NotStoredError:
            return None
        except NoWorkingConfigError as error:
            return _follow_majority(job, error.data, self._stored) if _is_outvoted(error) else None
        if not answer["complete"] or answer.get("predates_checks"):
            return None
        return _Found(job, session.results(answer["job"]))

    def _tune(self, job: Job, force: bool = False) -> _Found:
        began = time.monotonic()
        asked = job._replace(params={**job.params, "force": force or self._force})
        try:
            answer = session.ask("tune", asked, report.show_progress, self._parcel())
        except NoWorkingConfigError as error:
            if _is_outvoted(error):
                return _follow_majority(job, error.data, self._tune)
            if error.data["cached"]:  # The cause may have been in the arguments, and be gone.
                return self._tune(job, force=True)
            raise _explain(self._call, error) from None
        finally:
            report.end_progress()
        report.summarise(answer, time.monotonic() - began, "parameters" not in job.members)
        return _Found(job, session.results(answer["job"]))

    def _parcel(self) -> list[int]:
        if self._is_capturing():
            raise CannotSend("it was first called while a CUDA graph was being captured")
        call = self._call
        if not self._fds:
            self._fds = capture(call.arguments, call.recipe(), self._checks, call.settings.checker)
        return self._fds

    def _is_capturing(self) -> bool:
        return bool(self._gpu and torch.cuda.is_current_stream_capturing())


def _is_outvoted(error: NoWorkingConfigError) -> bool:
    return "outvoted" in (error.data or {})


def _follow_majority(job: Job, refusal: Answer, find: Callable[[Job], _Finding]) -> _Finding:
    """The refusal stays in the store, and leads each later run to the same job."""
    reference = {"config": refusal["outvoted"]["config"]}
    found: _Finding = find(job._replace(members={**job.members, "reference": reference}))
    if found:
        found.results["warnings"] = [report.outvoted(refusal), *found.results.get("warnings", ())]
    return found


def _explain(call: Call, error: NoWorkingConfigError) -> Exception:
    answer = error.data
    if answer["counts"].keys() == {"out_of_memory"}:
        return CannotSend("the GPU has no room for a copy of its arguments")
    lines = [report.grouped_failures(answer), _advice(call, session.results(answer["job"]))]
    return NoWorkingConfigError("\n".join(filter(None, lines)), error.code, answer)


def _advice(call: Call, results: Answer) -> str | None:
    return report.one_argument_differs(call.function, [*call.arguments], results)


def _tensors(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        found: list[Any] = []
        map_argument(value, found.append)
        yield from ((name, part) for part in found if isinstance(part, torch.Tensor))


def _describe(tensors: list[tuple[str, Any]]) -> list[object]:
    """Type, alignment, and the first of the tensors that starts at the same address."""
    try:
        addresses = [tensor.data_ptr() for _, tensor in tensors]
    except RuntimeError as error:
        raise CannotSend(f"a tensor has no memory of its own: {error}") from error
    return [
        [name, str(tensor.dtype), address % POINTER_ALIGNMENT, addresses.index(address)]
        for (name, tensor), address in zip(tensors, addresses)
    ]
