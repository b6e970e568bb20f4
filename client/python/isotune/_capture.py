"""A kernel's call as it passes from the user's process to the workers.

It is a parcel of the storages under the call's tensors, whole, so that strides, offsets, alignment
and aliasing stay as they are. The parcel's description is a Manifest.
"""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import io
import os
import pickle
import sys
import types
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch

from ._arrays import storage_bytes
from ._parcels import Span, Writer
from ._pickling import Pickler

# The daemon has its own copy of this package, which may be of another release.
_FORMAT = b"isotune call 3\n"
# Torch aligns its own storages to this at least, and others are rare.
_ALIGNMENT = 64


class CannotSend(Exception):
    """isotune cannot tune this call, though the library's own tuner may."""


@dataclasses.dataclass
class Storage:
    span: Span
    on_gpu: bool
    lead: int  # how many bytes past an aligned address it starts


@dataclasses.dataclass
class View:
    arguments: list[str]  # that hold this tensor
    storage: int
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int  # in elements, from the aligned address


@dataclasses.dataclass
class Checks:
    scratch: Collection[str] = ()  # arguments that are not checked
    accumulators: Collection[str] = ()  # arguments that some config reads before it writes them
    # By output: `rtol`, `atol`, `mismatch` and `any_order`.
    tolerances: Mapping[str, Mapping[str, float]] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Manifest:
    storages: list[Storage]
    views: list[View]
    checks: Checks
    argument_names: list[str]
    pickles: bytes  # of each argument, then of the recipe and of the checker
    imports: list[str]
    path: list[str]
    default_dtype: Any

    @staticmethod
    def read(description: bytes) -> Manifest:
        if not description.startswith(_FORMAT):
            raise CannotSend("the daemon is of another release of isotune; run `isotune stop`")
        return pickle.loads(description[len(_FORMAT) :])  # type: ignore[no-any-return]

    def prepare_process(self) -> None:
        sys.path += [entry for entry in self.path if entry not in sys.path]
        sys.modules["__main__"] = types.ModuleType("__main__")
        for name in self.imports:
            importlib.import_module(name)
        torch.set_default_dtype(self.default_dtype)

    def load(self, tensors: Sequence[Any]) -> tuple[dict[str, Any], Any, Any]:
        """The arguments, the recipe and the checker, with `tensors` for the views."""
        unpickler = _Unpickler(io.BytesIO(self.pickles), tensors.__getitem__)
        arguments = {name: unpickler.load() for name in self.argument_names}
        return arguments, unpickler.load(), unpickler.load()


def capture(
    arguments: Mapping[str, Any], recipe: object, checks: Checks, checker: object
) -> list[int]:
    """The parcel's descriptors. `recipe` is all else that the workers need to make the call."""
    pickles = io.BytesIO()
    pickler = _TensorPickler(pickles)
    for name, value in arguments.items():
        pickler.add(name, f"the argument {name}", value)
    pickler.add("closure", "the kernel", recipe)
    pickler.add("checker", "the checker", checker)
    contents = [storage_bytes(tensor) for tensor in pickler.owners]
    if len({content.device for content in contents if content.is_cuda}) > 1:
        raise CannotSend("its tensors are on more than one GPU")
    _refuse_overlaps(contents)
    _refuse_addresses(arguments, pickler)
    with contextlib.closing(Writer([content for content in contents if content.is_cuda])) as writer:
        manifest = Manifest(
            [Storage(writer.add_tensor(each), each.is_cuda, _lead(each)) for each in contents],
            pickler.views,
            checks,
            list(arguments),
            pickles.getvalue(),
            sorted(pickler.imports),
            [os.path.abspath(entry) for entry in sys.path],
            torch.get_default_dtype(),
        )
        return writer.seal(_FORMAT + pickle.dumps(manifest))


def _lead(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr() % _ALIGNMENT)


def _refuse_overlaps(contents: Sequence[Any]) -> None:
    places = sorted((each.data_ptr(), len(each)) for each in contents if len(each))
    if any(start + size > later for (start, size), (later, _) in zip(places, places[1:])):
        raise CannotSend("two of its tensors overlap without sharing a storage")


def _refuse_addresses(arguments: Mapping[str, Any], pickler: _TensorPickler) -> None:
    """A pointer, or a table of them as grouped kernels take, means nothing in another process."""
    suspects = [
        (name, each) for name, each in arguments.items() if type(each) is int and each >> 32
    ]
    for tensor, view in zip(pickler.tensors, pickler.views):
        if tensor.is_cuda and tensor.dtype in (torch.int64, torch.uint64):
            suspects.append((view.arguments[0], tensor.view(torch.int64)))
    if not suspects or not torch.cuda.is_initialized():
        return
    segments = torch.cuda.memory_snapshot()
    low = min((segment["address"] for segment in segments), default=0)
    high = max((segment["address"] + segment["total_size"] for segment in segments), default=0)
    for name, values in suspects:
        if torch.as_tensor((values >= low) & (values < high)).any():
            raise CannotSend(f"the argument {name} holds addresses of other tensors")


class _TensorPickler(Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: list[Any] = []
        self.views: list[View] = []
        self.owners: list[Any] = []  # a tensor for each storage
        self._indices: dict[object, int] = {}  # of tensors by identity, of storages by place
        self._argument = ""

    def add(self, argument: str, in_words: str, value: object) -> None:
        self._argument = argument
        try:
            self.dump(value)
        except Exception as error:
            raise CannotSend(f"{in_words} cannot be copied: {error}") from error

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, torch.Tensor):
            return None
        index = self._indices.setdefault(id(value), len(self.views))
        if index == len(self.views):
            self.views.append(self._view(value))
            self.tensors.append(value)
        self.views[index].arguments.append(self._argument)
        return index

    def _view(self, tensor: Any) -> View:
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_nested
        if not is_plain or tensor.layout != torch.strided:
            raise TypeError(f"it is a {type(tensor).__name__} of layout {tensor.layout}")
        if not (tensor.is_cuda or tensor.is_cpu) or tensor.is_conj() or tensor.is_neg():
            raise TypeError(f"it is a lazy view, or is on the device {tensor.device}")
        if tensor.is_cpu and torch.cuda.is_initialized() and tensor.is_pinned():
            raise TypeError("it is in pinned host memory")
        storage = tensor.untyped_storage()
        place = (tensor.device, storage.data_ptr(), storage.nbytes())
        index = self._indices.setdefault(place, len(self.owners))
        if index == len(self.owners):
            self.owners.append(tensor)
        offset = tensor.storage_offset() + _lead(tensor) // tensor.itemsize
        return View([], index, tensor.dtype, tuple(tensor.shape), tensor.stride(), offset)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, tensor: Callable[[int], Any]) -> None:
        super().__init__(file)
        self._tensor = tensor

    def persistent_load(self, index: Any) -> Any:
        return self._tensor(index)
