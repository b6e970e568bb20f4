"""What a job's file can ask and say while isotune runs it."""

from __future__ import annotations

import copy
import sys
import weakref
from typing import Any, TypeVar

from ._arrays import is_cupy, is_numpy, is_tensor
from .errors import Error

Array = TypeVar("Array")

_problem: dict[str, Any] | None = None
_scratch: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def problem() -> dict[str, Any]:
    """The job's `problem`, evaluated and with any `--set` applied. It works during import too."""
    if _problem is None:
        raise Error("isotune.problem() works only in a file that isotune is running")
    return copy.deepcopy(_problem)


def scratch(array: Array) -> Array:
    """Marks a tensor or array as a workspace, and returns it. Neither it nor a view is checked."""
    if not _bounds(array):
        raise TypeError(f"isotune.scratch() takes a tensor or an array, not {type(array).__name__}")
    _scratch[id(array)] = array
    return array


def enter(job_problem: dict[str, Any]) -> None:
    global _problem
    _problem = job_problem


def is_scratch(value: object) -> bool:
    inner = _bounds(value) if _scratch else None
    outers = map(_bounds, _scratch.values()) if inner else ()
    return any(
        inner and outer and outer[0] <= inner[0] and inner[1] <= outer[1] for outer in outers
    )


def _bounds(array: Any) -> tuple[int, int] | None:
    """The addresses of the first and the last element."""
    if is_tensor(array) and array.layout == sys.modules["torch"].strided:
        start, strides = array.data_ptr(), [step * array.itemsize for step in array.stride()]
    elif is_numpy(array) or is_cupy(array):
        start, strides = array.ctypes.data if is_numpy(array) else array.data.ptr, array.strides
    else:
        return None
    reaches = [(extent - 1) * step for extent, step in zip(array.shape, strides)]
    return start + sum(min(0, reach) for reach in reaches), start + sum(
        max(0, reach) for reach in reaches
    )
