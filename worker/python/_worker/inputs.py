"""Finds the data that a callable can reach, and puts back what it changes."""

from __future__ import annotations

import array
import contextlib
import functools
import operator
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from isotune._arrays import is_cupy, is_numpy, is_on_gpu, is_tensor, storage_bytes

from .outputs import SCALARS

_FRAMEWORKS = {"builtins", "cupy", "helion", "jax", "numba", "numpy", "torch", "triton"}
_COMPARED_WORDS = 1 << 26


class Saved(Protocol):
    def has_changed(self) -> bool: ...
    def restore(self) -> None: ...


class Inputs:
    """Copies of a callable's data, taken before its first call."""

    def __init__(self, saved: list[Saved], on_gpu: bool) -> None:
        self._saved = saved
        self._changing: list[Saved] = []
        self.on_gpu = on_gpu

    def find_changes(self) -> None:
        self._changing = [saved for saved in self._saved if saved.has_changed()]

    def restore_changes(self) -> None:
        """Quick: only what `find_changes` saw change."""
        for saved in self._changing:
            saved.restore()

    def restore_all(self) -> None:
        for saved in self._saved:
            saved.restore()


def reachable_from(function: Callable[[], Any], user_folder: str) -> tuple[list[Saved], bool]:
    """Copies of all that `function` can reach, and whether any of it is on the GPU."""
    saved: list[Saved] = []
    on_gpu = False
    storages = set()
    for value in _Walk(function, user_folder):
        on_gpu = on_gpu or is_on_gpu(value)
        if is_tensor(value):
            if value.requires_grad and (value.is_leaf or value.retains_grad):
                saved.append(_SavedGradient(value))
            if value.layout != sys.modules["torch"].strided or value.is_meta:
                continue
            if (address := value.untyped_storage().data_ptr()) not in storages:
                storages.add(address)
                saved.append(_copy_storage(value))
        elif is_cupy(value) or (is_numpy(value) and value.flags.writeable):
            saved.append(_SavedArray(value))
        elif isinstance(value, (list, bytearray, array.array)):
            saved.append(_SavedSequence(value))
    return saved, on_gpu


def _copy_storage(tensor: Any) -> SavedStorage:
    live = storage_bytes(tensor)
    crowded = tensor.is_cuda and _would_crowd_the_gpu(len(live))
    return SavedStorage(live, live.cpu() if crowded else live.clone())


class SavedStorage:
    """All the memory under a tensor, so that views and odd strides need no care."""

    def __init__(self, live: Any, copy: Any) -> None:
        """Both are flat tensors of bytes."""
        is_whole_words = len(live) and len(live) % 4 == live.storage_offset() % 4 == 0
        word = sys.modules["torch"].int32 if is_whole_words else live.dtype
        self._live, self._copy = live.view(word), copy.view(word)

    def has_changed(self) -> bool:
        pieces = zip(self._live.split(_COMPARED_WORDS), self._copy.split(_COMPARED_WORDS))
        return not all(live.equal(copy.to(live.device)) for live, copy in pieces)

    def restore(self) -> None:
        self._live.copy_(self._copy)


def _would_crowd_the_gpu(size: int) -> bool:
    """The candidate needs room for its outputs, and must not be blamed for a copy of its inputs."""
    gpu = sys.modules["torch"].cuda
    return bool(gpu.memory_reserved() + size > gpu.get_device_properties(0).total_memory // 2)


class _SavedGradient:
    """A backward pass makes `.grad`, or adds to the one that is there."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self._copy = None if tensor.grad is None else tensor.grad.clone()

    def has_changed(self) -> bool:
        return self._tensor.grad is not None or self._copy is not None

    def restore(self) -> None:
        if self._copy is None or self._tensor.grad is None:
            self._tensor.grad = None if self._copy is None else self._copy.clone()
        else:
            self._tensor.grad.detach().copy_(self._copy)


class _SavedArray:
    def __init__(self, live: Any) -> None:
        self._live = live
        self._copy = live.copy()

    def has_changed(self) -> bool:
        return bool(self._live.tobytes() != self._copy.tobytes())

    def restore(self) -> None:
        self._live[...] = self._copy


class _SavedSequence:
    def __init__(self, live: Any) -> None:
        self._live = live
        self._copy = live[:]

    def has_changed(self) -> bool:
        if not isinstance(self._live, list):
            return bytes(self._live) != bytes(self._copy)
        resized = len(self._live) != len(self._copy)
        return resized or not all(map(operator.is_, self._live, self._copy))

    def restore(self) -> None:
        self._live[:] = self._copy


class _Walk:
    """Enters the user's code and the package that made the callable. Other libraries' objects stay
    closed: what changes in them is caches, which must stay warm.
    """

    def __init__(self, root: object, user_folder: str) -> None:
        self._root = root
        self._user_folder = user_folder
        while isinstance(root, functools.partial):
            root = root.func
        self._packages = {_package(getattr(root, "__module__", None))} - _FRAMEWORKS

    def __iter__(self) -> Iterator[Any]:
        seen: dict[int, object] = {}
        waiting = [self._root]
        while waiting:
            value = waiting.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                yield value
                waiting += [part for part in self._parts(value) if type(part) not in SCALARS]

    def _parts(self, value: Any) -> Iterable[object]:
        if isinstance(value, (list, tuple)):
            return value
        if isinstance(value, dict):
            return value.values()
        if isinstance(value, functools.partial):
            return (value.func, value.args, value.keywords)
        if isinstance(value, (types.MethodType, types.BuiltinMethodType)):
            return (value.__self__, getattr(value, "__func__", None))
        if isinstance(value, types.FunctionType):
            if self._is_open(value.__globals__.get("__name__")):
                return _function_parts(value)
            return (getattr(value, "__wrapped__", None),)
        if isinstance(value, types.ModuleType):
            names = vars(value) if self._is_users(value) else {}
            return [part for name, part in names.items() if not name.startswith("__")]
        if self._is_open(type(value).__module__):
            methods = [part for part in vars(type(value)).values() if callable(part)]
            return (*_attributes(value), *methods)
        return _attributes(value) if _holds_data(value) else ()

    def _is_open(self, module: str | None) -> bool:
        return _package(module) in self._packages or self._is_users(sys.modules.get(module or ""))

    def _is_users(self, module: types.ModuleType | None) -> bool:
        return bool(module) and str(vars(module).get("__file__")).startswith(self._user_folder)


def _package(module: str | None) -> str:
    return (module or "builtins").partition(".")[0]


def _function_parts(function: types.FunctionType) -> Iterator[object]:
    yield function.__defaults__
    yield function.__kwdefaults__
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It has no value yet.
            yield cell.cell_contents
    codes = [function.__code__]
    while codes:
        code = codes.pop()
        codes += [part for part in code.co_consts if isinstance(part, types.CodeType)]
        yield from map(function.__globals__.get, code.co_names)


def _holds_data(value: object) -> bool:
    torch = sys.modules.get("torch")
    if isinstance(value, types.SimpleNamespace) or (torch and isinstance(value, torch.nn.Module)):
        return True
    return type(value).__name__ == "TensorDescriptor"


def _attributes(value: object) -> list[object]:
    slots = [
        getattr(value, name, None)
        for kind in type(value).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, types.MemberDescriptorType)
    ]
    return [*getattr(value, "__dict__", {}).values(), *slots]
