"""NumPy's C interface for allocators (NEP 49), which has been stable since 1.22.

Unlike its neighbours, this module does not import its library.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from ctypes import CFUNCTYPE, PYFUNCTYPE, c_char_p, c_size_t, c_void_p, py_object
from typing import Any

_FEATURE_VERSION, _SET_HANDLER = 211, 304  # in the table of functions
_FIRST_WITH_HANDLERS = 0xF
_CAPSULE_NAME = b"mem_handler"


class _Handler(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, c_void_p) for name in ("context", "malloc", "calloc", "realloc", "free")),
    )


class Allocator:
    """Must outlive the arrays that it made."""

    def __init__(
        self,
        allocate: Callable[[int, bool], int | None],
        resize: Callable[[int | None, int], int | None],
        free: Any,
        context: int,
    ) -> None:
        """`allocate(size, is_zeroed)`. `free(context, address)` is a C function."""
        self._functions = (
            CFUNCTYPE(c_void_p, c_void_p, c_size_t)(lambda _, size: allocate(size, False)),
            CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_size_t)(
                lambda _, count, size: allocate(count * size, True)
            ),
            CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_size_t)(
                lambda _, address, size: resize(address, size)
            ),
            free,
        )
        addresses = (ctypes.cast(function, c_void_p) for function in self._functions)
        self._handler = _Handler(b"isotune", 1, context, *addresses)
        wrap = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
            ("PyCapsule_New", ctypes.pythonapi)
        )
        self._capsule = wrap(ctypes.addressof(self._handler), _CAPSULE_NAME, None)
        self._set_handler = _find_setter()
        self._previous: object = None

    def start(self) -> bool:
        """For the arrays that this thread makes. False if NumPy is too old."""
        if self._set_handler and self._previous is None:
            self._previous = self._set_handler(self._capsule)
        return self._set_handler is not None

    def stop(self) -> None:
        if self._set_handler and self._previous is not None:
            self._set_handler(self._previous)
            self._previous = None


def _find_setter() -> Callable[[object], object] | None:
    homes = (sys.modules.get(f"numpy.{core}._multiarray_umath") for core in ("_core", "core"))
    capsule = next(filter(None, (home and vars(home).get("_ARRAY_API") for home in homes)), None)
    if capsule is None:
        return None
    unwrap = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
    table = ctypes.cast(unwrap(capsule, None), ctypes.POINTER(c_void_p))
    if PYFUNCTYPE(ctypes.c_uint)(table[_FEATURE_VERSION])() < _FIRST_WITH_HANDLERS:
        return None
    return PYFUNCTYPE(py_object, py_object)(table[_SET_HANDLER])
