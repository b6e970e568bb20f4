"""The user's file, and the functions in it that turn a config into a callable."""

from __future__ import annotations

import copy
import importlib.machinery
import importlib.util
import inspect
import os
import random
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import running
from .job import Job
from .link import JobError, MachineError, Message

_SEED = 0


class Program:
    def __init__(self, job: Job) -> None:
        """Imports the file."""
        self.job = job
        module = _import(job)
        self._candidate = _function(job, module, job.function)
        self._reference = None
        if job.reference_function:
            self._reference = _function(job, module, job.reference_function)

    def make(self, request: Message) -> Callable[[], Any]:
        """The callable for a request's unit and config, with the inputs that every process gets."""
        function = self._candidate
        if request.get("unit") == "reference" and self._reference:
            function = self._reference
        arguments = [copy.deepcopy(request.get("config") or {}), running.problem()]
        seed_generators()
        made = function(*arguments[: _argument_count(function)])
        if not callable(made):
            name = getattr(function, "__name__", self.job.function)
            raise TypeError(
                f"{name}() returned {type(made).__name__}; it must return a callable to time"
            )
        return made  # type: ignore[no-any-return]


def seed_generators() -> None:
    random.seed(_SEED)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(_SEED)
        # Where `default_rng()` gets its entropy when it is given no seed.
        numpy.random.bit_generator.randbits = random.Random(_SEED).getrandbits
    if (cupy := sys.modules.get("cupy")) and os.environ.get("CUDA_VISIBLE_DEVICES"):
        cupy.random.seed(_SEED)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(_SEED)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(_SEED)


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


def _import(job: Job) -> ModuleType:
    path = Path(job.files, job.source)
    name = path.stem if path.stem not in sys.modules else f"_tuned_{path.stem}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path[:0] = dict.fromkeys([str(path.parent), job.files])
    sys.argv = [str(path)]
    os.chdir(job.files)
    running.enter(job.problem)
    random.seed(_SEED)
    try:
        loader.exec_module(module)
    except MemoryError as error:
        raise MachineError(f"{job.source}: out of memory while importing it") from error
    except BaseException as error:
        raise JobError(_import_failure(job, error)) from error
    return module


def _import_failure(job: Job, error: BaseException) -> str:
    places: list[tuple[str | None, int | None]] = [
        (frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)
    ]
    if isinstance(error, SyntaxError):
        places.append((error.filename, error.lineno))
    place = job.source
    for file, line in places:
        if file and Path(file).is_relative_to(job.files):
            place = f"{os.path.relpath(file, job.files)}:{line}"
    advice = ""
    if isinstance(error, ModuleNotFoundError):
        advice = f' (the interpreter is {sys.executable}; modules of your own go in "files")'
    trace = user_traceback(job, error).rstrip()
    return f"{place}: the import failed: {summary(error)}{advice}\n{trace}"


def _function(job: Job, module: ModuleType, name: str) -> Callable[..., Any]:
    found: Any = getattr(module, name, None)
    if hasattr(found, "fn") and type(found).__module__.startswith("triton."):
        raise JobError(
            f"{job.source}: {name} is a Triton kernel; name a plain function that takes the "
            "config and returns a callable that launches it"
        )
    if not callable(found):
        known = [
            key
            for key, value in vars(module).items()
            if inspect.isfunction(value) and value.__module__ == module.__name__
        ]
        raise JobError(f"{job.source} has no function {name}; it has: {', '.join(known) or 'none'}")
    return found  # type: ignore[no-any-return]


def _argument_count(function: Callable[..., Any]) -> int:
    """A second parameter gets the problem, unless it has a default and means something else."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return 1
    if len(parameters) < 2:
        return len(parameters)
    second = parameters[1]
    positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return 2 if positional and (second.default is second.empty or second.name == "problem") else 1
