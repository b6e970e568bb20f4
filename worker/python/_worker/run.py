"""The run child: make the reference's outputs, or check and time a config."""

from __future__ import annotations

import gc
import os
import threading

from isotune._driver import DriverError

from . import cuda, frameworks
from .failures import run_failure
from .link import JobError, Link, MachineError, Message, flush_output
from .outputs import Block, Reference, UncheckableError, leaves, seal
from .phases import Phases
from .program import Program
from .timers import EventTimer
from .trial import Bench, Trial


def run(program: Program, link: Link) -> None:
    bench = _set_up(program, link)
    program.before_slot()
    bench.phases.mark("load")
    link.send({"type": "ready"})
    while received := link.receive():
        request, fds = received
        bench.phases.begin_request()
        result, result_fds = _answer(bench, request, fds)
        if os.environ.get("ISOTUNE_TRACE"):
            result.setdefault("log", bench.phases.take_record())
        flush_output()
        link.send({"type": "result", **result}, result_fds)
        for fd in fds + result_fds:
            os.close(fd)
        if result["outcome"] != "ok":
            return


def _set_up(program: Program, link: Link) -> Bench:
    phases, compiled_here = Phases(link), threading.Event()
    if not program.job.gpu:
        return Bench(program, phases, None, None, compiled_here)
    context = cuda.Context()
    phases.mark("context")
    frameworks.before_slot(phases.enter, compiled_here.set)
    try:
        events = EventTimer(program.job, context)
        context.synchronize()
    except DriverError as error:
        raise MachineError(f"cannot set up timing on the GPU: {error}") from error
    phases.mark("warm_up")
    return Bench(program, phases, context, events, compiled_here)


def _answer(bench: Bench, request: Message, fds: list[int]) -> tuple[Message, list[int]]:
    try:
        if request["type"] == "prepare":
            result, result_fds = _prepare(bench, request)
        else:
            result, result_fds = _measure(bench, request, fds), []
        if bench.compiled_here.is_set():
            result.setdefault("warnings", []).append(_compiled_late(request))
        bench.program.release()
        if bench.context:
            bench.context.synchronize()
            gc.collect()
            frameworks.release_memory(bench.program.job)
            bench.phases.mark("release")
        return result, result_fds
    except (JobError, MachineError):
        raise
    except BaseException as error:
        if bench.context:
            bench.phases.enter("launch")  # It waits for whatever the GPU still has to do.
        return run_failure(bench.program.job, error, bench.context), []


def _compiled_late(request: Message) -> str:
    cause = (request.get("binary") or {}).get("lost")
    return "compiling ahead was lost, so kernels compile one at a time while the GPU waits: " + (
        f"without a GPU, the call failed with {cause}"
        if cause
        else "on the GPU, the call launched a kernel that it did not launch without one"
    )


def _prepare(bench: Bench, request: Message) -> tuple[Message, list[int]]:
    if not request.get("unit"):
        return {"outcome": "ok", "shared": {}}, []
    trial = Trial(bench, request)
    try:
        shared = {"checked": True, "study": trial.subject.study(trial.call)}
        fds = seal(trial.outputs())
    except UncheckableError as error:
        raise JobError(f"{bench.program.job.source}: {error}") from error
    reference = Reference(fds)
    warnings = [*bench.program.warnings(), _emptiness(trial, reference)]
    if request["unit"] == "candidate":
        trial.sample("quick", None)
        warnings.append(trial.timing_caveat())
    trial.check(reference, "the reference does not agree with itself: ")
    bench.phases.mark("reference")
    return {"outcome": "ok", "shared": shared, "warnings": list(filter(None, warnings))}, fds


def _emptiness(trial: Trial, reference: Reference) -> str | None:
    values = [value for value in leaves(reference.outline) if value is not None]
    if not values:
        return trial.subject.advice_if_unchecked
    sizes = (value.magnitude if isinstance(value, Block) else value for value in values)
    if not any(size and size == size for size in sizes):
        return "the reference's outputs are all zero or were never written"
    return None


def _measure(bench: Bench, request: Message, fds: list[int]) -> Message:
    reference = Reference(fds) if (request.get("shared") or {}).get("checked") else None
    trial = Trial(bench, request)
    if reference:
        trial.check(reference)
        bench.phases.mark("check")
    samples = trial.sample(request.get("mode", "quick"), request.get("best_ms"))
    bench.phases.mark("time")
    if reference:
        trial.check(reference, "after timing, ")
    # Inputs that the file made at import outlive this request.
    trial.inputs.restore_all()
    bench.phases.mark("check_again")
    return {"outcome": "ok", "samples_ms": samples}
