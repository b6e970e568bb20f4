"""The run child: make the reference's outputs, or check and time a config."""

from __future__ import annotations

import gc
import os

from . import cuda, torch_setup, triton_setup
from .compare import Checker
from .failures import WrongResult, run_failure
from .link import JobError, Link, MachineError, Message, flush_output
from .outputs import Block, Reference, UncheckableError, leaves, plain, seal
from .phases import Phases
from .program import Program
from .timers import EventTimer
from .trial import Bench, Trial


def run(program: Program, link: Link) -> None:
    bench = _set_up(program, link)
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
    phases = Phases(link)
    if not program.job.gpu:
        return Bench(program, phases, None, None)
    context = cuda.Context(program.job)
    phases.mark("context")
    torch_setup.before_slot(program.job)
    triton_setup.before_slot(phases.enter)
    try:
        events = EventTimer(program.job, context)
        context.synchronize()
    except cuda.DriverError as error:
        raise MachineError(f"cannot set up timing on the GPU: {error}") from error
    phases.mark("warm_up")
    return Bench(program, phases, context, events)


def _answer(bench: Bench, request: Message, fds: list[int]) -> tuple[Message, list[int]]:
    try:
        if request["type"] == "prepare":
            answer = _prepare(bench, request)
        else:
            answer = _measure(bench, request, fds), []
        if bench.context:
            bench.context.synchronize()
            gc.collect()
            torch_setup.release_memory(bench.program.job)
            bench.phases.mark("release")
        return answer
    except (JobError, MachineError):
        raise
    except BaseException as error:
        if bench.context:
            bench.phases.enter("launch")  # It waits for whatever the GPU still has to do.
        return run_failure(bench.program.job, error, bench.context), []


def _prepare(bench: Bench, request: Message) -> tuple[Message, list[int]]:
    if not request.get("unit"):
        return {"outcome": "ok", "shared": {}}, []
    job = bench.program.job
    trial = Trial(bench, request)
    try:
        fd, shared = seal(plain(trial.checked_call()))
    except UncheckableError as error:
        raise JobError(f"{job.source}: {error}") from error
    reference = Reference(fd, shared)
    warnings = [_emptiness(reference)]
    if request["unit"] == "candidate":
        trial.sample("quick", None)
        warnings.append(trial.timing_caveat())
    try:
        Checker(job, reference).check(plain(trial.checked_call()))
    except WrongResult as error:
        raise WrongResult(f"the reference does not agree with itself: {error}") from error
    bench.phases.mark("reference")
    return {"outcome": "ok", "shared": shared, "warnings": list(filter(None, warnings))}, [fd]


def _emptiness(reference: Reference) -> str | None:
    values = [value for value in leaves(reference.outline) if value is not None]
    if not values:
        return "the callable returns nothing, so no config is checked: return its outputs"
    sizes = (value.magnitude if isinstance(value, Block) else value for value in values)
    if not any(size and size == size for size in sizes):
        return "the reference's outputs are all zero or were never written"
    return None


def _measure(bench: Bench, request: Message, fds: list[int]) -> Message:
    shared = request.get("shared") or {}
    checker = None
    if "outline" in shared:
        checker = Checker(bench.program.job, Reference(fds[0], shared))
    trial = Trial(bench, request)
    if checker:
        checker.check(plain(trial.checked_call()))
        bench.phases.mark("check")
    samples = trial.sample(request.get("mode", "quick"), request.get("best_ms"))
    bench.phases.mark("time")
    if checker:
        try:
            checker.check(plain(trial.checked_call()))
        except WrongResult as error:
            raise WrongResult(f"after timing, {error}") from error
    # Inputs that the file made at import outlive this request.
    trial.inputs.restore_all()
    bench.phases.mark("check_again")
    return {"outcome": "ok", "samples_ms": samples}
