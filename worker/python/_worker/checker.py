"""Lets the user's function decide: `check(got, expected)`, or `check(got, expected, inputs)`."""

from __future__ import annotations

import inspect
import math
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from .failures import WrongResult, summary, user_traceback
from .link import JobError
from .outputs import Reference
from .subject import Subject


def ask(subject: Subject, outputs: Mapping[str, Any], reference: Reference | None) -> None:
    """Raises WrongResult if the checker rejects the outputs, and JobError if it fails itself."""
    checker = subject.checker
    assert checker
    name = getattr(checker, "__name__", "the checker")
    names = [each for each in (reference.outline if reference else outputs) if each in outputs]
    copies = reference.copies() if reference else None
    expected = None if copies is None else _as_argument({each: copies[each] for each in names})
    arguments = [_as_argument({each: outputs[each] for each in names}), expected]
    arguments += [subject.arguments()] if _takes_inputs(checker) else []
    try:
        verdict: Any = checker(*arguments)
    except AssertionError as error:
        verdict = " ".join(str(error).split()) or traceback.extract_tb(error.__traceback__)[-1].line
        verdict = verdict or False
    except MemoryError:
        raise
    except Exception as error:
        trace = user_traceback(subject.job, error).rstrip()
        raise JobError(f"the checker {name} failed with {summary(error)}\n{trace}") from error
    if hasattr(verdict, "item") and math.prod(verdict.shape) == 1:
        verdict = verdict.item()
    if verdict is False or isinstance(verdict, str):
        raise WrongResult(f"{name} rejects it" + f": {verdict}" * bool(verdict), places=names)
    if verdict is not None and verdict is not True:
        raise JobError(
            f"the checker {name} returned a value of type {type(verdict).__name__}; it must return "
            "None or True to pass the outputs, and False or a string to reject them"
        )


def _as_argument(outputs: dict[str, Any]) -> Any:
    """What the call returned, unless there are other outputs too."""
    if outputs.keys() == {"result"}:
        return outputs["result"]
    return {name: value for name, value in outputs.items() if value is not None}


def _takes_inputs(checker: Callable[..., object]) -> bool:
    """A third parameter gets them, unless it has a default and means something else."""
    try:
        third = list(inspect.signature(checker).parameters.values())[2]
    except (ValueError, IndexError):
        return False
    positional = third.kind in (third.POSITIONAL_ONLY, third.POSITIONAL_OR_KEYWORD)
    return positional and (third.default is third.empty or third.name == "inputs")
