"""What a job's file can ask and say while isotune runs it."""

from __future__ import annotations

import array
import copy
import weakref
from typing import Any, TypeVar

from ._arrays import bounds, is_cupy, is_numpy, is_tensor
from .errors import Error

Array = TypeVar("Array")

_problem: dict[str, Any] | None = None
_times_asked = 0
_scratch: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_scratch_sequences: dict[int, object] = {}  # Lists take no weak reference.


def problem() -> dict[str, Any]:
    """The job's `problem`, evaluated and with any `--set` applied. It works during import too."""
    global _times_asked
    if _problem is None:
        raise Error("isotune.problem() works only in a file that isotune is running")
    _times_asked += 1
    return copy.deepcopy(_problem)


def scratch(values: Array) -> Array:
    """Marks a tensor, array or list as a workspace, and returns it. No view of it is checked."""
    if isinstance(values, (list, bytearray, array.array)):
        _scratch_sequences[id(values)] = values
    elif is_tensor(values) or is_numpy(values) or is_cupy(values):
        _scratch[id(values)] = values
    else:
        raise TypeError(
            f"isotune.scratch() takes a tensor, an array or a list, not {type(values).__name__}"
        )
    return values


def enter(job_problem: dict[str, Any]) -> None:
    global _problem
    _problem = job_problem


def times_asked() -> int:
    """For the problem."""
    return _times_asked


def is_scratch(value: object) -> bool:
    if id(value) in _scratch or id(value) in _scratch_sequences:
        return True
    inner = bounds(value) if _scratch else None
    outers = map(bounds, _scratch.values()) if inner else ()
    return any(
        inner and outer and outer[0] <= inner[0] and inner[1] <= outer[1] for outer in outers
    )
