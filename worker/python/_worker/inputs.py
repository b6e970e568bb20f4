"""The data that a callable can reach, with copies that show what it changes and put that back."""

from __future__ import annotations

import array
import copy
import dataclasses
import functools
import operator
import random
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

from isotune._arrays import bounds, is_cupy, is_numpy, is_on_gpu, is_tensor, storage_bytes

from . import bits

_COMPARED_WORDS = 1 << 26
_NUMBERS = frozenset({bool, int, float, complex})


class Saved(Protocol):
    def save(self) -> None: ...
    def has_changed(self) -> bool: ...
    def restore(self) -> None: ...
    def original(self, view: Any) -> Any:
        """What was saved of that part."""


@dataclasses.dataclass(eq=False)
class Datum:
    """A tensor, an array or a list of numbers."""

    name: str
    view: Any
    saved: Saved
    may_vary: bool = True  # Other values can be written into it.

    @property
    def value(self) -> Any:
        return self.view

    @property
    def original(self) -> Any:
        return self.saved.original(self.view)


class Gradient(Datum):
    """That of the tensor `view`. A backward pass may replace it."""

    @property
    def value(self) -> Any:
        return self.view.grad


@dataclasses.dataclass
class Hooks:
    before_restoring: Callable[[], object] = lambda: None
    poison: Callable[[], object] = lambda: None  # not before a timed call
    after_restoring: Callable[[], object] = lambda: None


class Inputs:
    def __init__(self) -> None:
        self.data: list[Datum] = []
        self.hooks = Hooks()
        self.on_gpu = False
        self._saved: dict[object, Saved] = {}
        self._changing: list[Saved] = []
        self._replaced: list[Saved] = []
        self._rewinds: list[Callable[[], object]] = []

    def add(self, datum: Datum) -> None:
        self.data.append(datum)
        self.on_gpu = self.on_gpu or is_on_gpu(datum.view)
        if datum.saved not in self._saved.values():
            self._saved[id(datum.saved)] = datum.saved

    def save(self, name: Callable[[], str], value: Any) -> None:
        """Copies `value` if a call could change it. `name` is asked for if it is also data."""
        self.on_gpu = self.on_gpu or is_on_gpu(value)
        if is_tensor(value):
            self._save_tensor(name(), value)
        elif is_cupy(value) or (is_numpy(value) and value.flags.writeable):
            saved = self._saved[id(value)] = _SavedArray(value)
            if not value.dtype.hasobject:
                self.data.append(Datum(name(), _bare(value), saved))
        elif isinstance(value, (list, bytearray, array.array)):
            sequence = self._saved[id(value)] = _SavedSequence(value)
            if is_data(value):
                self.data.append(Datum(name(), value, sequence))
        elif rewind := _rewinder(value):
            self._rewinds.append(rewind)

    def _save_tensor(self, name: str, tensor: Any) -> None:
        is_dense = tensor.layout == sys.modules["torch"].strided
        if is_dense and not tensor.is_meta:
            key = (tensor.device, tensor.untyped_storage().data_ptr())
            if key not in self._saved:
                self._saved[key] = SavedStorage(storage_bytes(tensor))
            if not (tensor.is_quantized or tensor.is_nested or tensor.is_conj() or tensor.is_neg()):
                view = tensor.detach()
                self.data.append(Datum(name, view, self._saved[key], not repeats(view)))
        if tensor.requires_grad and (tensor.is_leaf or tensor.retains_grad):
            saved = self._saved[id(tensor)] = _SavedGradient(tensor)
            self.data.append(Gradient(f"{name}.grad", tensor, saved, may_vary=False))

    def changed(self, data: Iterable[Datum]) -> list[Datum]:
        data = list(data)
        changed = {saved for saved in {datum.saved for datum in data} if saved.has_changed()}
        return [
            datum
            for datum in data
            if datum.saved in changed and not bits.are_same(datum.value, datum.original)
        ]

    def find_changes(self) -> None:
        self._changing = [saved for saved in self._saved.values() if saved.has_changed()]

    def restore_changes(self) -> None:
        """Quick: only what `find_changes` saw change."""
        self._restore(self._changing)
        self.hooks.after_restoring()

    def restore_all(self) -> None:
        self._restore_everything()
        self.hooks.poison()
        self.hooks.after_restoring()

    def replace(self, values: Mapping[Datum, Any]) -> None:
        """From now on the inputs are the first ones with these values, in the same memory."""
        self.put_back()
        targets = dict.fromkeys(datum.saved for datum in values)
        # The largest comes last, so that it decides where views overlap.
        for datum in sorted(values, key=lambda datum: bits.count_of(datum.view)):
            _assign(datum.view, values[datum])
        # A NumPy view has a copy of its own.
        for saved in self._saved.values():
            if saved in targets or saved.has_changed():
                self._replaced += [saved, copy.copy(saved)]
                saved.save()
        self.restore_all()

    def put_back(self) -> None:
        """Undoes the calls and `replace`. What the job's file made at import outlives a request."""
        while self._replaced:
            first, saved = self._replaced.pop(), self._replaced.pop()
            vars(saved).update(vars(first))
        self._restore_everything()

    def _restore_everything(self) -> None:
        for rewind in self._rewinds:
            rewind()
        self._restore(self._saved.values())

    def _restore(self, which: Iterable[Saved]) -> None:
        self.hooks.before_restoring()
        for saved in which:
            saved.restore()


def is_data(value: Any) -> bool:
    """Other lists are a program's bookkeeping. They are restored, and not checked."""
    if isinstance(value, list):
        return bool(value) and _NUMBERS.issuperset(map(type, value))
    return bits.is_array(value) or isinstance(value, (bytearray, array.array))


def is_optimizer(value: object) -> bool:
    optim = sys.modules.get("torch.optim")
    return bool(optim and isinstance(value, optim.Optimizer))


def _rewinder(value: Any) -> Callable[[], object] | None:
    """What takes a generator or an optimizer back to where it is now. Timed calls do without it,
    so that they time an optimizer's later steps and not its first.
    """
    numpy, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    if type(value) is random.Random:
        return functools.partial(value.setstate, value.getstate())
    if numpy and isinstance(value, numpy.Generator):
        return functools.partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    if numpy and isinstance(value, numpy.RandomState):
        return functools.partial(value.set_state, value.get_state(legacy=False))
    if torch and type(value) is torch.Generator:
        return functools.partial(value.set_state, value.get_state())
    if not is_optimizer(value):
        return None
    state = {parameter: dict(entries) for parameter, entries in value.state.items()}

    def rewind() -> None:
        value.state.clear()
        value.state.update({parameter: dict(entries) for parameter, entries in state.items()})

    return rewind


def _bare(values: Any) -> Any:
    """Matrices, masked arrays and dates as plain numbers, on which operators act as usual."""
    if not is_numpy(values):
        return values
    bare = sys.modules["numpy"].asarray(values)
    return bare.view("int64") if bare.dtype.kind in "mM" else bare


def repeats(tensor: Any) -> bool:
    return any(size > 1 and not step for size, step in zip(tensor.shape, tensor.stride()))


def _assign(view: Any, values: Any) -> None:
    if is_tensor(view):
        # Through `data`, or autograd would refuse a graph that was made with the old values.
        view.data.copy_(values)
    elif bits.is_array(view):
        view[...] = values
    else:
        view[:] = array.array(view.typecode, values) if isinstance(view, array.array) else values


class SavedStorage:
    """All the memory under a tensor, so that views and odd strides need no care."""

    def __init__(self, live: Any, saved: Any = None) -> None:
        """Both are flat tensors of bytes."""
        is_whole_words = len(live) and len(live) % 4 == live.storage_offset() % 4 == 0
        self._live = live.view(sys.modules["torch"].int32) if is_whole_words else live
        self._start = live.data_ptr()
        if saved is None:
            self.save()
        else:
            self._copy = saved.view(self._live.dtype)

    def save(self) -> None:
        crowded = self._live.is_cuda and _would_crowd_the_gpu(self._live.nbytes)
        self._copy = self._live.cpu() if crowded else self._live.clone()

    def has_changed(self) -> bool:
        pieces = zip(self._live.split(_COMPARED_WORDS), self._copy.split(_COMPARED_WORDS))
        return not all(live.equal(saved.to(live.device)) for live, saved in pieces)

    def restore(self) -> None:
        self._live.copy_(self._copy)

    def original(self, view: Any) -> Any:
        if not (span := bounds(view)):
            return view
        content = self._copy.view(sys.modules["torch"].uint8)
        part = content[span[0] - self._start : span[1] - self._start + view.itemsize]
        return part.view(view.dtype).as_strided(view.shape, view.stride())


def _would_crowd_the_gpu(size: int) -> bool:
    """The candidate needs room for its outputs, and must not be blamed for a copy of its inputs."""
    gpu = sys.modules["torch"].cuda
    return bool(gpu.memory_reserved() + size > gpu.get_device_properties(0).total_memory // 2)


class _SavedGradient:
    """A backward pass makes `.grad`, or adds to the one that is there."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor
        self.save()

    def save(self) -> None:
        self._copy = None if self._tensor.grad is None else self._tensor.grad.clone()

    def has_changed(self) -> bool:
        return self._tensor.grad is not None or self._copy is not None

    def restore(self) -> None:
        if self._copy is None or self._tensor.grad is None:
            self._tensor.grad = None if self._copy is None else self._copy.clone()
        else:
            self._tensor.grad.detach().copy_(self._copy)

    def original(self, view: Any) -> Any:
        return self._copy


class _SavedArray:
    def __init__(self, live: Any) -> None:
        self._live = live
        self.save()

    def save(self) -> None:
        self._copy = self._live.copy()

    def has_changed(self) -> bool:
        if self._live.dtype.hasobject:
            return bool(self._live.tobytes() != self._copy.tobytes())
        return not bits.are_same(self._live, self._copy)

    def restore(self) -> None:
        self._live[...] = self._copy

    def original(self, view: Any) -> Any:
        return _bare(self._copy)


class _SavedSequence:
    def __init__(self, live: Any) -> None:
        self._live = live
        self.save()

    def save(self) -> None:
        self._copy = self._live[:]

    def has_changed(self) -> bool:
        if not isinstance(self._live, list):
            return bytes(self._live) != bytes(self._copy)
        resized = len(self._live) != len(self._copy)
        return resized or not all(map(operator.is_, self._live, self._copy))

    def restore(self) -> None:
        self._live[:] = self._copy

    def original(self, view: Any) -> Any:
        return self._copy
