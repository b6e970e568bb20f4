"""From a kernel's call to its winner: the store first, and a search only if that has none."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import torch

from .._capture import CannotSend, Checks, capture
from .._internals.torch import VERSIONS
from .._internals.triton import map_argument
from ..commands import Answer
from ..errors import BadJobError, DaemonError, NotStoredError, NoWorkingConfigError
from . import report
from .session import Job, session
from .settings import Settings

_UNKNOWN_METHOD = -32601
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
    accumulators: Collection[str] = ()
    force: bool = False


def find_winner(call: Call) -> Answer:
    """Raises CannotSend or NoWorkingConfigError."""
    if objection := VERSIONS.objection(torch.__version__):
        raise CannotSend(objection)
    settings, tensors = call.settings, list(_tensors(call.arguments))
    gpu = next((tensor.device for _, tensor in tensors if tensor.is_cuda), None)
    checks = Checks(settings.scratch, sorted(call.accumulators), settings.tolerances)
    key = {**call.key, "tensors": _describe(tensors), **dataclasses.asdict(checks)}
    members = {
        **call.job,
        "name": re.sub(r"[^A-Za-z0-9_]", "_", call.function.__name__)[:64],
        "gpu": gpu is not None,
        "budget": {**call.job["budget"], **settings.budget},
        "tolerance": {**call.job.get("tolerance", {}), **settings.tolerance},
    }
    params = {"visible_devices": f"GPU-{torch.cuda.get_device_properties(gpu).uuid}"} if gpu else {}
    job = Job(call.source, members, key, {**params, "force": call.force})
    try:
        return (None if call.force else _look_up(job)) or _search(call, checks, job, gpu)
    except (BadJobError, DaemonError) as error:
        is_older = error.code == _UNKNOWN_METHOD
        cause = "the daemon is of an older release; run `isotune stop`" if is_older else str(error)
        raise CannotSend(cause) from error


def _look_up(job: Job) -> Answer | None:
    with contextlib.suppress(NotStoredError, NoWorkingConfigError):
        answer = session.ask("best", job)
        return answer if answer["complete"] else None
    return None


def _search(call: Call, checks: Checks, job: Job, gpu: Any) -> Answer:
    if gpu and torch.cuda.is_current_stream_capturing():
        raise CannotSend("it was first called while a CUDA graph was being captured")
    began = time.monotonic()
    fds = capture(call.arguments, call.recipe(), checks)
    try:
        answer = session.ask("tune", job, report.show_progress, fds)
    except NoWorkingConfigError as error:
        raise _explain(call, error) from None
    finally:
        report.end_progress()
        for fd in fds:
            os.close(fd)
    report.summarise(answer, time.monotonic() - began, shows_config="parameters" not in call.job)
    advice = answer["counts"].get("wrong_result") and _advice(call, answer)
    for warning in filter(None, [advice, *answer.get("warnings", ())]):
        if not (advice and "contradict the reference" in warning):
            report.warn(answer["name"], warning)
    return answer


def _explain(call: Call, error: NoWorkingConfigError) -> Exception:
    answer = error.data
    if answer["counts"].keys() == {"out_of_memory"}:
        return CannotSend("the GPU has no room for a copy of its arguments")
    message = "\n".join(filter(None, [report.grouped_failures(answer), _advice(call, answer)]))
    return NoWorkingConfigError(message, error.code, answer)


def _advice(call: Call, answer: Answer) -> str | None:
    return report.likely_workspace(
        call.function, [*call.arguments], session.candidates(answer["job"])
    )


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
