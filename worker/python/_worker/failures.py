"""From an exception to an outcome: by the driver's code or the exception's type, never its text."""

from __future__ import annotations

import errno
import os
import sys
import traceback
from collections.abc import Iterator, Sequence

from isotune._driver import DriverError, error_name

from . import cuda
from .job import Job
from .link import MachineError, Message
from .rules import covers

# The driver and the runtime number these alike.
_FAULTS = {
    700: "illegal_address",
    702: "timeout",
    710: "device_assert",
    714: "launch_failure",
    715: "illegal_instruction",
    716: "misaligned_address",
    717: "illegal_address",
    718: "illegal_instruction",
    719: "launch_failure",
    721: "launch_failure",
}
_REFUSED_LAUNCHES = {9, 701, 720, 912}
_EXHAUSTED = {errno.ENOSPC, errno.EDQUOT, errno.ENFILE}


class WrongResult(Exception):
    """The outputs at `places` are not right. `marks` are flags of the result."""

    def __init__(self, detail: str, places: Sequence[str] = (), **marks: bool) -> None:
        super().__init__(detail)
        self.places, self.marks = places, marks

    def reworded(self, before: str) -> WrongResult:
        return WrongResult(f"{before}{self}", self.places, **self.marks)

    def is_about(self, place: str) -> bool:
        return any(covers(own, place) or covers(place, own) for own in self.places)


class OutOfBounds(Exception):
    """A guard was written."""


class RejectedConfig(Exception):
    """No code can be made for the config."""


def run_failure(job: Job, error: BaseException, context: cuda.Context | None) -> Message:
    """Raises MachineError if the config is not to blame."""
    log = user_traceback(job, error)
    if context and (code := context.pending_error()):
        if code not in _FAULTS:
            raise MachineError(f"the GPU failed with {error_name(code)}")
        return {"outcome": _FAULTS[code], "detail": error_name(code), "log": log}
    if isinstance(error, DriverError):
        raise MachineError(str(error))
    if isinstance(error, WrongResult):
        marks = {name: True for name, is_set in error.marks.items() if is_set}
        return {"outcome": "wrong_result", "detail": str(error), **marks}
    if isinstance(error, OutOfBounds):
        return {"outcome": "out_of_bounds", "detail": str(error)}
    for cause in _causes(error):
        if isinstance(cause, OSError) and cause.errno in _EXHAUSTED:
            raise MachineError(summary(cause))
        if _is_out_of_memory(cause):
            if context:
                _require_room(context)
            return {"outcome": "out_of_memory", "detail": summary(cause), "log": log}
        if _is_over_limit(cause):
            return {"outcome": "over_limit", "detail": summary(cause), "log": log}
    unexplained = {"outcome": "crash", "general": True, "detail": summary(error), "log": log}
    return compile_failure(job, error) or unexplained


def compile_failure(job: Job, error: BaseException) -> Message | None:
    """None unless a compiler rejected the kernel."""
    causes = list(_causes(error))
    rejections = [cause for cause in causes if _is_rejection(cause)]
    if not rejections or any(isinstance(cause, (OSError, MemoryError)) for cause in causes):
        return None
    # Triton wraps the reason once for each call that led to it, under an excerpt of the source.
    reason = getattr(causes[-1], "error_message", None)
    detail = summary(causes[-1])
    if reason and reason.strip():
        lines = reason.strip().splitlines()
        line = next((line for line in lines if "error  " in line or "fatal  " in line), lines[0])
        detail = f"{type(causes[-1]).__name__}: {line.rpartition('; ')[2]}"
    return {"outcome": "compile_error", "detail": detail, "log": user_traceback(job, error)}


def _causes(error: BaseException) -> Iterator[BaseException]:
    seen = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__


def _is_a(error: BaseException, package: str, *names: str) -> bool:
    return any(
        kind.__module__.partition(".")[0] == package and kind.__name__ in names
        for kind in type(error).__mro__
    )


def _is_rejection(error: BaseException) -> bool:
    if isinstance(error, RejectedConfig) or _is_a(
        error, "triton", "CompilationError", "PTXASError"
    ):
        return True
    if _is_a(error, "helion", "InvalidConfig") or _is_a(error, "cupy", "CompileException"):
        return True
    # A pass of Triton's compiler that fails raises a plain RuntimeError.
    return isinstance(error, RuntimeError) and any(
        frame.f_code.co_name == "compile"
        and frame.f_globals.get("__name__") == "triton.compiler.compiler"
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _is_over_limit(error: BaseException) -> bool:
    if _is_a(error, "torch", "AcceleratorError"):
        return getattr(error, "error_code", None) in _REFUSED_LAUNCHES
    # Triton and CuPy pass on the driver's words for a cooperative grid that cannot be resident.
    return _is_a(error, "triton", "OutOfResources") or "too many blocks in cooperative" in str(
        error
    )


def _is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or _is_a(error, "torch", "OutOfMemoryError")


def _require_room(context: cuda.Context) -> None:
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized():
        return
    free, total = context.memory()
    others = total - free - torch.cuda.memory_reserved()
    if others > total // 2:
        raise MachineError(
            f"out of GPU memory, while other programs hold {others >> 20} of {total >> 20} MiB"
        )


def summary(error: BaseException) -> str:
    """The exception's type and the line of its text that says most."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip(" \t^")]
    if isinstance(error, SyntaxError):
        lines = [error.msg]
    return ": ".join([type(error).__name__, *lines[:1]])


def user_traceback(job: Job, error: BaseException) -> str:
    """Without this package's own frames, and with the snapshot's names for its files."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(
        (os.path.dirname(__file__), "<frozen ")
    ):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    return text.replace(os.path.join(job.files, ""), "")
