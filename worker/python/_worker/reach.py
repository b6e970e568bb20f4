"""Finds what a callable can reach, and names it as its code does."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .inputs import is_optimizer
from .outputs import SCALARS

_FRAMEWORKS = {"builtins", "cupy", "helion", "jax", "numba", "numpy", "torch", "triton"}
_POINTERS = (ctypes.c_void_p, ctypes._Pointer, ctypes.Array)

Named = tuple[str, Any]


class Walk:
    """Enters the user's code and the package that made the callable. Other libraries' objects stay
    closed: what changes in them is caches, which must stay warm.
    """

    def __init__(self, function: object, user_folder: str) -> None:
        self._user_folder = user_folder
        self._seen: dict[int, object] = {}
        self._uses = collections.Counter({"result": 1})
        while isinstance(function, functools.partial):
            function = function.func
        self._packages = {_package(getattr(function, "__module__", None))} - _FRAMEWORKS

    def from_roots(self, roots: Iterable[Named]) -> Iterator[Named]:
        """Each object that this walk has not met yet, by its shortest name. Of numbers, only the
        floats that are not in lists.
        """
        waiting = collections.deque(roots)
        while waiting:
            name, value = waiting.popleft()
            if id(value) not in self._seen and (type(value) not in SCALARS or type(value) is float):
                self._seen[id(value)] = value
                yield name, value
                waiting += self._parts(name, value)

    def is_closed(self, value: object) -> bool:
        """Whether it may hold data that this walk does not see, as a library's object may."""
        home = type(value).__module__
        if isinstance(value, _POINTERS) or type(value).__name__ == "CUDAGraph":
            return True
        if callable(value) or _package(home) in _FRAMEWORKS or self._is_open(home):
            return False
        return "-packages/" in str(getattr(sys.modules.get(home), "__file__", None))

    def unique(self, name: str) -> str:
        """Two functions may each have an x. The second is x#2."""
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}#{self._uses[name]}"

    def _parts(self, name: str, value: Any) -> Iterable[Named]:
        if isinstance(value, (list, tuple)):
            parts = () if SCALARS.issuperset(map(type, value)) else enumerate(value)
            return [(f"{name}[{index}]", part) for index, part in parts]
        if isinstance(value, dict):
            return [
                (f"{name}[{key if type(key) in SCALARS else ...!r}]", part)
                for key, part in value.items()
            ]
        if isinstance(value, memoryview):
            with contextlib.suppress(ValueError):  # It has been released.
                return [(name, value.obj)]
        if isinstance(value, functools.partial):
            return [(name, value.func), *_bound_arguments(value)]
        if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
            return [(name, value.__self__), (name, getattr(value, "__func__", None))]
        if isinstance(value, types.FunctionType):
            if self._is_open(value.__globals__.get("__name__")):
                return _function_parts(value)
            return [(name, getattr(value, "__wrapped__", None))]
        if isinstance(value, types.ModuleType):
            members = vars(value) if self._is_users(value) else {}
            return [(f"{name}.{key}", part) for key, part in public_names(members)]
        attributes: list[Named] = []
        if self._is_open(type(value).__module__):
            methods = [each for each in vars(type(value)).items() if callable(each[1])]
            attributes = [*_attributes(value), *methods]
        elif _holds_data(value):
            attributes = _attributes(value)
        return [(f"{name}.{key}", part) for key, part in attributes]

    def _is_open(self, module: str | None) -> bool:
        return _package(module) in self._packages or self._is_users(sys.modules.get(module or ""))

    def _is_users(self, module: types.ModuleType | None) -> bool:
        return bool(module) and str(vars(module).get("__file__")).startswith(self._user_folder)


def public_names(namespace: Mapping[str, Any]) -> list[Named]:
    return [(name, value) for name, value in namespace.items() if not name.startswith("__")]


def call_with_variables(function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[Named]]:
    """What the function returns, and its local and global variables as it does."""
    frames, previous = [], sys.getprofile()

    def note(frame: types.FrameType, event: str, _: object) -> None:
        if event == "call":
            frames.append(frame)
            sys.setprofile(previous)

    sys.setprofile(note)
    try:
        returned = function(*arguments)
    finally:
        sys.setprofile(previous)
    frame = frames.pop() if frames else None
    return returned, [*frame.f_locals.items(), *public_names(frame.f_globals)] if frame else []


def _package(module: str | None) -> str:
    return (module or "builtins").partition(".")[0]


def _bound_arguments(partial: functools.partial[Any]) -> list[Named]:
    names: list[str] = []
    with contextlib.suppress(TypeError, ValueError):
        names = inspect.getfullargspec(partial.func).args[inspect.ismethod(partial.func) :]
    names += [f"args[{index}]" for index in range(len(names), len(partial.args))]
    return [*zip(names, partial.args), *partial.keywords.items()]


def _function_parts(function: types.FunctionType) -> Iterator[Named]:
    code, defaults = function.__code__, function.__defaults__ or ()
    yield from zip(code.co_varnames[code.co_argcount - len(defaults) :], defaults)
    yield from (function.__kwdefaults__ or {}).items()
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It has no value yet.
            yield name, cell.cell_contents
    codes = [code]
    while codes:
        code = codes.pop()
        codes += [part for part in code.co_consts if isinstance(part, types.CodeType)]
        yield from ((name, function.__globals__.get(name)) for name in code.co_names)


def _is_torch_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(value, torch.nn.Module))


def _holds_data(value: object) -> bool:
    if isinstance(value, types.SimpleNamespace) or type(value).__name__ == "TensorDescriptor":
        return True
    return _is_torch_module(value) or is_optimizer(value)


def _attributes(value: Any) -> list[Named]:
    members = [
        (name, getattr(value, name, None))
        for kind in type(value).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, types.MemberDescriptorType)
    ]
    if _is_torch_module(value):  # These are in its dictionaries too, by longer names.
        members += [*value.named_parameters(recurse=False), *value.named_buffers(recurse=False)]
        members += value.named_children()
    return [*members, *getattr(value, "__dict__", {}).items()]
