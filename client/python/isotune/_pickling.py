"""Pickles kernels and the functions around them by value, with just the globals that they use.

A worker thus needs neither the user's script, which may be a notebook, nor the library that the
kernel came from, whose import may take longer than the tuning. Both ends run the same interpreter.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import importlib
import inspect
import linecache
import marshal
import pickle
import sys
import textwrap
import types
from collections import namedtuple
from collections.abc import Iterator
from typing import IO, Any

from ._internals import triton

_SHARED = {"torch", "triton", "helion", "numpy", "sympy", "isotune"}
_SHARED |= {"_pytest"}  # It puts calls of itself into every function of a test that asserts.
_SHARED |= set(getattr(sys, "stdlib_module_names", ()))
_METHODS = (types.FunctionType, property, staticmethod, classmethod)
_CACHED_FUNCTION = type(functools.cache(len))


class Pickler(pickle.Pickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        # To be imported before loading, since classes of theirs go by name.
        self.imports: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            return _module, (value.__name__,)
        if isinstance(value, type):
            return self._reduce_class(value)
        if isinstance(value, (types.FunctionType, _CACHED_FUNCTION)) or triton.is_kernel(value):
            inner = getattr(value, "fn", value)
            place = (inner.__module__, inner.__qualname__)
            if _is_shared(place[0]) and _look_up(*place) is value:
                return NotImplemented if inner is value else (_look_up, place)
            if isinstance(value, _CACHED_FUNCTION):
                return functools.cache, (value.__wrapped__,)
            return _reduce_function(value) if inner is value else triton.reduce_kernel(value)
        return NotImplemented

    def _reduce_class(self, kind: Any) -> Any:
        if _is_shared(kind.__module__):
            return NotImplemented
        is_in_script = kind.__module__ in ("__main__", "__mp_main__")
        if not is_in_script and _look_up(kind.__module__, kind.__qualname__) is kind:
            self.imports.add(kind.__module__)
            return NotImplemented
        # A class that is only data is made again.
        bases, name = kind.__bases__, kind.__name__
        own = (key for key, value in vars(kind).items() if isinstance(value, _METHODS))
        is_data = all(key[0] == "_" and key != "__call__" for key in own)
        if is_data and all(_is_shared(base.__module__) for base in bases):
            if issubclass(kind, enum.Enum):
                members = [(key, member.value) for key, member in kind.__members__.items()]
                mixin = bases[0] if len(bases) > 1 else None
                return functools.partial(bases[-1], type=mixin), (name, members)
            if hasattr(kind, "_fields"):
                return namedtuple, (name, kind._fields)
            if hasattr(kind, "__dataclass_fields__"):
                make = functools.partial(dataclasses.make_dataclass, unsafe_hash=True)
                return make, (name, [field.name for field in dataclasses.fields(kind)])
        raise pickle.PicklingError(f"the class {kind.__qualname__} is not in an importable module")


def fingerprint(*functions: Any) -> str:
    """Changes with the functions' text, and with the functions and constants that they use."""
    parts, seen, waiting = [], set(), list(functions)
    while waiting:
        value = waiting.pop()
        inner = value.fn if triton.is_kernel(value) else value
        if key := triton.cache_key(value):
            parts.append(key)
        elif isinstance(inner, types.FunctionType) and inner not in seen:
            seen.add(inner)
            parts.append(_source(inner) or inner.__code__.co_code.hex())
            waiting += [*_cells(inner).values(), *(each for *_, each in _globals_used(inner))]
        elif type(value) in (bool, int, float, str) or type(value).__name__ == "constexpr":
            parts.append(repr(value))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _is_shared(module: str | None) -> bool:
    """Whether the worker imports it for itself."""
    return (module or "").partition(".")[0] in _SHARED and "compile_tasks" not in str(module)


def _look_up(module: str, name: str) -> Any:
    found: Any = importlib.import_module(module)
    return functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), found)


def _module(name: str) -> types.ModuleType:
    """The real one if it is shared or already there. Otherwise an empty one takes its place."""
    if _is_shared(name):
        return importlib.import_module(name)
    if name not in sys.modules:
        sys.modules[name] = types.ModuleType(name)
        parent, _, leaf = name.rpartition(".")
        if parent:
            vars(_module(parent)).setdefault(leaf, sys.modules[name])
    return sys.modules[name]


def _reduce_function(function: Any) -> tuple[Any, ...]:
    code = function.__code__
    # Triton and Helion compile a function's text, and Triton reads its signature at once.
    lines = linecache.getlines(code.co_filename, function.__globals__)
    names = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__")
    attributes = {name: getattr(function, name) for name in (*names, "__annotations__")}
    # These come second, as they may lead back to the function.
    state = (_cells(function), list(_globals_used(function)))
    made = (marshal.dumps(code), _home(function), lines, attributes)
    return _make_function, made, state, None, None, _fill_function


def _make_function(
    marshalled: bytes, home: str, lines: list[str], attributes: dict[str, Any]
) -> types.FunctionType:
    code = marshal.loads(marshalled)
    if lines:  # Without a time, the entry is never compared with the file.
        linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)
    cells = tuple(types.CellType() for _ in code.co_freevars)
    namespace = vars(_module(home))
    namespace.setdefault("__builtins__", __builtins__)
    function = types.FunctionType(code, namespace, closure=cells)
    for name, value in attributes.items():
        setattr(function, name, value)
    return function


def _fill_function(function: Any, state: tuple[dict[int, Any], list[tuple[str, str, Any]]]) -> None:
    for index, value in state[0].items():
        function.__closure__[index].cell_contents = value
    for module, name, value in state[1]:
        setattr(_module(module), name, value)


def _home(function: Any) -> str:
    return str(function.__globals__.get("__name__", "__main__"))


def _cells(function: Any) -> dict[int, Any]:
    cells = {}
    for index, cell in enumerate(function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It has no value yet.
            cells[index] = cell.cell_contents
    return cells


def _source(function: Any) -> str:
    with contextlib.suppress(OSError):
        return textwrap.dedent(inspect.getsource(function.__code__))
    return ""


def _globals_used(function: Any) -> Iterator[tuple[str, str, Any]]:
    """Module, name and value, also of what the code names in a module that is not shared."""
    codes = [function.__code__]
    for code in codes:
        codes += [part for part in code.co_consts if isinstance(part, types.CodeType)]
    steps = [step for code in codes for step in dis.get_instructions(code)]
    loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    # Triton's interpreter looks for its language among the globals, used or not.
    language = sys.modules["triton.language"]
    loaded |= {name for name, value in list(function.__globals__.items()) if value is language}
    named = {name for code in codes for name in code.co_names}
    waiting = [(_home(function), function.__globals__, loaded | _names_left_uncompiled(function))]
    visited = set()
    while waiting:
        module, namespace, wanted = waiting.pop()
        for name in () if _is_shared(module) else sorted(wanted & namespace.keys()):
            value = namespace[name]
            yield module, name, value
            if isinstance(value, types.ModuleType) and value not in visited:
                visited.add(value)
                waiting.append((value.__name__, vars(value), named))


def _names_left_uncompiled(function: Any) -> set[str]:
    """Those in annotations and defaults, which a compiler that reads the text looks up again."""
    try:
        tree = ast.parse(_source(function))
    except SyntaxError:  # A lambda's line may be part of a longer statement.
        return set()
    parts = [
        part
        for node in ast.walk(tree)
        for field in ("annotation", "returns", "defaults", "kw_defaults")
        for value in [getattr(node, field, None)]
        for part in (value if isinstance(value, list) else [value])
        if part
    ]
    return {node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)}
