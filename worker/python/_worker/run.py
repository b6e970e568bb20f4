"""The run child: make the reference's outputs, or check and time a config."""

from __future__ import annotations

import contextlib
import gc
import os
import threading

from isotune._driver import DriverError

from . import cuda, frameworks
from .allocations import allocations
from .failures import run_failure
from .gpu_kernels import Kernels
from .link import JobError, Link, MachineError, Message, flush_output
from .measure import measure
from .phases import Phases
from .prepare import prepare
from .program import Program
from .timers import EventTimer
from .trial import RunState


def run(program: Program, link: Link) -> None:
    state = _set_up(program, link)
    program.before_slot()
    state.phases.mark("load")
    link.send({"type": "ready"})
    while received := link.receive():
        request, fds = received
        state.phases.begin_request()
        result, result_fds = _answer(state, request, fds)
        if os.environ.get("ISOTUNE_TRACE"):
            result.setdefault("log", state.phases.take_record())
        flush_output()
        link.send({"type": "result", **result}, result_fds)
        for fd in fds + result_fds:
            os.close(fd)
        if result["outcome"] != "ok":
            return


def _set_up(program: Program, link: Link) -> RunState:
    state = RunState(program, Phases(link), threading.Event())
    if not program.job.gpu:
        return state
    context = state.context = cuda.Context()
    state.phases.mark("context")
    frameworks.before_slot(state.phases.enter, state.compiled_here.set)
    with contextlib.suppress(DriverError):  # `prepare` warns of what is lost.
        state.kernels = Kernels(context, program.job.device)
    try:
        state.events = EventTimer(program.job, context, state.kernels)
        context.synchronize()
    except DriverError as error:
        raise MachineError(f"cannot set up timing on the GPU: {error}") from error
    state.phases.mark("warm_up")
    return state


def _answer(state: RunState, request: Message, fds: list[int]) -> tuple[Message, list[int]]:
    try:
        state.program.pose(request.get("problem"))
        if request["type"] == "prepare":
            result, result_fds = prepare(state, request)
        else:
            result, result_fds = measure(state, request, fds), []
        state.discard()
        if state.compiled_here.is_set():
            result.setdefault("warnings", []).append(_compiled_late(request))
        state.program.release()
        if state.context:
            state.context.synchronize()
            gc.collect()
            frameworks.release_memory(state.program.job)
            state.phases.mark("release")
        return result, result_fds
    except (JobError, MachineError):
        raise
    except BaseException as error:
        if allocations.have_caused(error):
            allocations.guards_tensors = False
            return _answer(state, request, fds)
        if state.context:
            state.phases.enter("launch")  # It waits for whatever the GPU still has to do.
        return run_failure(state.program.job, error, state.context), []


def _compiled_late(request: Message) -> str:
    cause = (request.get("binary") or {}).get("lost")
    return "compiling ahead was lost, so kernels compile one at a time while the GPU waits: " + (
        f"without a GPU, the call failed with {cause}"
        if cause
        else "on the GPU, the call launched a kernel that it did not launch without one"
    )
