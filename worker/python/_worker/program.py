"""The job's file, and what it offers to be tuned."""

from __future__ import annotations

import abc
import copy
import dataclasses
import importlib.machinery
import importlib.util
import inspect
import os
import random
import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from types import ModuleType
from typing import Any

from isotune import running

from . import frameworks
from .failures import summary, user_traceback
from .job import Job
from .link import JobError, Link, MachineError, Message
from .made_call import MadeCall, callable_key, written_counts
from .reach import Named, call_with_variables
from .subject import Subject

_SEED = 0

# Gives a context for what a subject allocates.
Allocating = Callable[[], AbstractContextManager[None]]


class Program(abc.ABC):
    """Made in the server. Each method runs in a process forked from it."""

    takes_a_seed = False  # Its inputs may depend on one.
    only_launches = False  # A call keeps nothing, such as the stream that it ran on.

    def __init__(self, job: Job) -> None:
        self.job = job

    @classmethod
    def open(cls, job: Job, link: Link) -> Program:
        """May ask the daemon for more than the setup told."""
        return cls(job)

    @property
    def compiles_ahead(self) -> bool:
        return self.job.gpu and frameworks.uses_triton()

    def pose(self, problem: dict[str, Any] | None) -> None:  # noqa: B027
        """Before each request, with its problem if that is not the job's."""

    def before_compiles(self) -> None:  # noqa: B027
        """Once, in the process that forks the compiles. Its GPU is a stand-in."""

    def generate(self, request: Message, result: Message) -> None:  # noqa: B027
        """May add to a compile's result, which later requests bring as their `binary`."""

    @abc.abstractmethod
    def rehearse(self, request: Message) -> object:
        """Goes through the config's launches, which only compile.

        Configs run once if they launch alike and this answers alike, unless it answers None.
        """

    def before_slot(self) -> None:  # noqa: B027
        """In a run child that has its context, and must not fill the GPU yet."""

    @abc.abstractmethod
    def make(self, request: Message, seed: int, allocating: Allocating, study: Any) -> Subject:
        """For a request's unit and config, with the inputs that every process gets for that seed.

        `study` is the reference's, if there is one, and is yet to be adopted.
        """

    def release(self) -> None:  # noqa: B027
        """Lets go of what `make` put on the GPU."""

    def warnings(self) -> list[str]:
        return []


class FunctionProgram(Program):
    """The file has a function that turns a config into a callable."""

    takes_a_seed = True

    def __init__(self, job: Job, module: ModuleType | None) -> None:
        super().__init__(job)
        self._functions = _functions(job, module) if module else {}
        self._import_asked = running.times_asked() > 0
        self._first_names: dict[str, set[str]] = {}  # of each callable's data

    def pose(self, problem: dict[str, Any] | None) -> None:
        if problem is None or problem == self.job.problem:
            return
        self.job = dataclasses.replace(self.job, problem=problem)
        running.enter(problem)
        if self._import_asked:
            self._functions = {}
            for name, module in list(sys.modules.items()):
                if str(getattr(module, "__dict__", {}).get("__file__")).startswith(
                    self.job.user_folder
                ):
                    del sys.modules[name]

    def before_compiles(self) -> None:
        if self.compiles_ahead:
            from isotune._internals import torch

            torch.allow_tensors_without_data()

    def rehearse(self, request: Message) -> None:
        from isotune._internals import torch

        with torch.tensors_without_data():
            self._callable(request, 0)[0]()

    def make(self, request: Message, seed: int, allocating: Allocating, study: Any) -> Subject:
        with allocating():
            subject_parts = self._callable(request, seed)
        subject = MadeCall(self.job, *subject_parts)
        # What earlier calls have left in globals is a cache of theirs, and no input.
        names = {datum.name for datum in subject.inputs.data}
        subject.keep_only(self._first_names.setdefault(callable_key(request), names))
        subject.include(written_counts(study))
        subject.checker = self._functions.get("checker")
        return subject

    def _callable(self, request: Message, seed: int) -> tuple[Callable[[], Any], list[Named]]:
        """And the variables of the function that made it."""
        if not self._functions:
            seed_generators()
            self._functions = _functions(self.job, import_source(self.job))
        function = self._functions[request.get("unit") or "candidate"]
        arguments = [copy.deepcopy(request.get("config") or {}), running.problem()]
        seed_generators(seed)
        made, variables = call_with_variables(function, *arguments[: _argument_count(function)])
        if not callable(made):
            name = getattr(function, "__name__", self.job.function)
            raise TypeError(
                f"{name}() returned {type(made).__name__}; it must return a callable to time"
            )
        return made, variables


class LateProgram(FunctionProgram):
    """A file whose import uses the GPU, so that each run child must import it, inside the slot."""

    def before_compiles(self) -> None:
        pass

    def rehearse(self, request: Message) -> None:
        raise RuntimeError(f"importing {self.job.source} uses the GPU")

    def warnings(self) -> list[str]:
        return [
            f"importing {self.job.source} uses the GPU, so every config imports it again while "
            f"others wait. Tuning is faster if tensors on the GPU are made in {self.job.function}()"
        ]


def seed_generators(seed: int = _SEED) -> None:
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
        # Where `default_rng()` gets its entropy when it is given no seed.
        numpy.random.bit_generator.randbits = random.Random(seed).getrandbits
    if (cupy := sys.modules.get("cupy")) and os.environ.get("CUDA_VISIBLE_DEVICES"):
        cupy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)


def import_source(job: Job) -> ModuleType:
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


def _functions(job: Job, module: ModuleType) -> dict[str, Callable[..., Any]]:
    names = {"candidate": job.function, "reference": job.reference_function or job.function}
    names |= {"checker": job.checker} if job.checker else {}
    return {unit: _function(job, module, name) for unit, name in names.items()}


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
