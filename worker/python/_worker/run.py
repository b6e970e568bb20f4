"""The run child: make the reference's outputs, or check and time a config."""

from __future__ import annotations

import gc
import os
import threading

from isotune._driver import DriverError

from . import cuda, frameworks
from .failures import run_failure
from .gpu_kernels import Kernels
from .link import JobError, Link, MachineError, Message, flush_output
from .outputs import Block, Reference, UncheckableError, leaves, seal
from .phases import Phases
from .program import Program
from .timers import EventTimer
from .trial import RunState, Trial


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
    phases, compiled_here = Phases(link), threading.Event()
    if not program.job.gpu:
        return RunState(program, phases, None, None, None, compiled_here)
    context = cuda.Context()
    phases.mark("context")
    frameworks.before_slot(phases.enter, compiled_here.set)
    try:
        kernels = Kernels(context, program.job.device)
        events = EventTimer(program.job, context, kernels)
        context.synchronize()
    except DriverError as error:
        raise MachineError(f"cannot set up timing on the GPU: {error}") from error
    phases.mark("warm_up")
    return RunState(program, phases, context, kernels, events, compiled_here)


def _answer(state: RunState, request: Message, fds: list[int]) -> tuple[Message, list[int]]:
    try:
        if request["type"] == "prepare":
            result, result_fds = _prepare(state, request)
        else:
            result, result_fds = _measure(state, request, fds), []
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


def _prepare(state: RunState, request: Message) -> tuple[Message, list[int]]:
    if not request.get("unit"):
        return {"outcome": "ok", "shared": {}}, []
    trial = Trial(state, request)
    try:
        shared = {"checked": True, "study": trial.subject.study(trial.call)}
        fds = seal(state.program.job.policy, trial.outputs())
    except UncheckableError as error:
        raise JobError(f"{state.program.job.source}: {error}") from error
    reference = Reference(fds)
    warnings = [*state.program.warnings(), _emptiness(trial, reference)]
    if request["unit"] == "candidate":
        warnings.append(trial.sample("quick", None)[1].caveat())
    trial.check(reference, "the reference does not agree with itself: ")
    state.phases.mark("reference")
    return {"outcome": "ok", "shared": shared, "warnings": list(filter(None, warnings))}, fds


def _emptiness(trial: Trial, reference: Reference) -> str | None:
    values = [value for value in leaves(reference.outline) if value is not None]
    if not values:
        return trial.subject.advice_if_unchecked
    sizes = (
        value.survey.count + value.survey.huge if isinstance(value, Block) else value
        for value in values
    )
    if not any(size and size == size for size in sizes):
        return "the reference's outputs are all zero or were never written"
    return None


def _measure(state: RunState, request: Message, fds: list[int]) -> Message:
    reference = Reference(fds) if (request.get("shared") or {}).get("checked") else None
    trial = Trial(state, request)
    if reference:
        trial.check(reference)
        state.phases.mark("check")
    samples, timer = trial.sample(request.get("mode", "quick"), request.get("best_ms"))
    suspect = timer.disturbance() if request.get("mode") == "careful" else None
    state.phases.mark("time")
    if reference:
        trial.check(reference, "after timing, ")
    # Inputs that the file made at import outlive this request.
    trial.inputs.restore_all()
    state.phases.mark("check_again")
    return {"outcome": "ok", "samples_ms": samples, **({"suspect": suspect} if suspect else {})}
