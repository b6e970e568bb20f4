"""A program that is one captured call of a kernel: its arguments, and which of them are outputs."""

from __future__ import annotations

import abc
import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._capture import Manifest, View
from .._internals.torch import phantom
from .._parcels import Reader
from .compare import check
from .failures import WrongResult, summary
from .inputs import Inputs, Saved, SavedStorage
from .job import Job
from .link import JobError, Link, Message
from .outputs import Reference, plain, seal
from .program import Program, Subject

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


class Preload(Program):
    """Its file only imports, for the sake of the servers that are forked from it."""

    def rehearse(self, request: Message) -> None:
        self.make(request)

    def make(self, request: Message) -> Subject:
        raise JobError("a preload has nothing to tune")


class CapturedProgram(Program):
    arguments: dict[str, Any]
    recipe: Any

    def __init__(self, job: Job, fds: Sequence[int]) -> None:
        super().__init__(job)
        self._parcel = Reader(fds)
        self._manifest = Manifest.read(self._parcel.description)
        self._tensors: list[Any] = []

    @classmethod
    def open(cls, job: Job, link: Link) -> Program:
        link.send({"type": "attachments"})
        _, fds = link.receive() or ({}, [])
        if not fds:
            raise JobError("only the program that makes this call can tune it")
        try:
            return cls(job, fds)
        except Exception as error:
            raise JobError(f"a worker cannot read the call: {summary(error)}") from error

    def before_compiles(self) -> None:
        self._load(self._without_data)

    def before_slot(self) -> None:
        self._load(lambda view: torch.empty(0, dtype=view.dtype, device=self._device(view)))

    @abc.abstractmethod
    def prepare_call(self, request: Message) -> tuple[Callable[[], Any], list[Saved]]:
        """The call for a request, and what must be done before each besides restoring tensors."""

    def make(self, request: Message) -> Subject:
        lives, storages = [], []
        for storage in self._manifest.storages:
            device = "cuda" if storage.on_gpu else "cpu"
            whole = torch.empty(storage.lead + storage.span.size, dtype=torch.uint8, device=device)
            lives.append(whole[storage.lead :])
            storages.append(SavedStorage(lives[-1], self._parcel.tensor(storage.span)))
        for tensor, view in zip(self._tensors, self._manifest.views):
            under = lives[view.storage].untyped_storage()
            tensor.set_(under, view.offset, view.shape, view.strides)
        function, resets = self.prepare_call(request)
        replay = _Replay(self.job, self._manifest, self._tensors, lives, storages, function, resets)
        replay.adopt((request.get("shared") or {}).get("study") or {})
        replay.inputs.restore_all()
        return replay

    def release(self) -> None:
        for tensor in self._tensors:
            tensor.set_()

    def _load(self, make_tensor: Callable[[View], Any]) -> None:
        self._tensors = list(map(make_tensor, self._manifest.views))
        try:
            self.arguments, self.recipe = self._manifest.load(self._tensors)
        except Exception as error:
            raise JobError(f"a worker cannot load the call: {summary(error)}") from error

    def _device(self, view: View) -> str:
        return "cuda" if self._manifest.storages[view.storage].on_gpu else "cpu"

    def _without_data(self, view: View) -> Any:
        storage = self._manifest.storages[view.storage]
        if storage.on_gpu:
            return phantom(view.dtype, view.shape, view.strides, view.offset)
        content = torch.cat([torch.zeros(storage.lead).byte(), self._parcel.tensor(storage.span)])
        layout = (content.untyped_storage(), view.offset, view.shape, view.strides)
        return torch.empty(0, dtype=view.dtype).set_(*layout)


class BeforeEachCall:
    """A step that goes with restoring the inputs, and so is not timed."""

    def __init__(self, step: Callable[[], object], also_when_timed: bool = True) -> None:
        self._step, self._also_when_timed = step, also_when_timed

    def has_changed(self) -> bool:
        return self._also_when_timed

    def restore(self) -> None:
        self._step()


class _Replay(Subject):
    """Nobody says which arguments are outputs, so the reference's calls are studied.

    A storage that the reference writes is compared with what it left there, and any other must stay
    as it was. An output may hold the right values already, from an earlier call, and would excuse a
    config that skips work. So one whose old values do not matter is filled with NaN first.
    """

    advice_if_unchecked = "the kernel changes none of its arguments, so no config is checked"

    def __init__(
        self,
        job: Job,
        manifest: Manifest,
        tensors: list[Any],
        lives: list[Any],
        storages: list[SavedStorage],
        function: Callable[[], Any],
        resets: list[Saved],
    ) -> None:
        poison = BeforeEachCall(self._poison, also_when_timed=False)
        on_gpu = any(storage.on_gpu for storage in manifest.storages)
        super().__init__(function, Inputs([*storages, poison, *resets], on_gpu))
        self._job, self._checks, self._views = job, manifest.checks, manifest.views
        self._tensors, self._lives, self._storages = tensors, lives, storages
        self._names = _name_views(manifest.views)
        self._scratch = self._views_of(manifest.checks.scratch)
        self.tolerances = {
            self._names[index]: tolerance
            for argument, tolerance in manifest.checks.tolerances.items()
            for index in self._views_of([argument])
        }

    def adopt(self, study: dict[str, list[int]]) -> None:
        self._written = set(study.get("written", ()))  # storages
        self._poisoned = set(study.get("poisoned", ()))  # views

    def outputs(self, returned: Any) -> dict[str, Any]:
        outputs = {}
        for number, (storage, live) in enumerate(zip(self._storages, self._lives)):
            views = {index for index, view in enumerate(self._views) if view.storage == number}
            name, has_scratch = self._names[min(views)], bool(views & self._scratch)
            if number not in self._written:
                if not has_scratch and storage.has_changed():
                    raise WrongResult(f"{name} was written, and the reference leaves it alone")
                continue
            checked = sorted(views - self._scratch)
            outputs.update({self._names[index]: self._tensors[index] for index in checked})
            kinds = {self._views[index].dtype for index in views}
            is_covered = any(_covers(self._tensors[index], live) for index in views)
            if len(kinds) == 1 and not has_scratch and not is_covered:
                kind = kinds.pop()
                whole = live[: len(live) - len(live) % kind.itemsize]
                outputs[f"{name} (the storage under it)"] = whole.view(kind)
        return {"result": plain(returned), **outputs}

    def study(self, call: Callable[[], Any]) -> dict[str, list[int]]:
        self.inputs.restore_all()
        call()
        self._written = {n for n, storage in enumerate(self._storages) if storage.has_changed()}
        floats = [index for index in range(len(self._views)) if self._can_disturb(index)]
        self.inputs.restore_all()
        for index in floats:
            _disturb(self._tensors[index])
        before = list(map(_checksum, self._lives))
        call()
        self._written |= {n for n, live in enumerate(self._lives) if _checksum(live) != before[n]}

        self.inputs.restore_all()
        spared = self._scratch | self._views_of(self._checks.accumulators)
        with contextlib.ExitStack() as stack:
            fds = seal(self.outputs(call()))
            for fd in fds:
                stack.callback(os.close, fd)
            reference = Reference(fds)
            self._poisoned = {
                index
                for index in floats
                if self._views[index].storage in self._written and index not in spared
                if self._is_only_written(index, call, reference)
            }
        return {"written": sorted(self._written), "poisoned": sorted(self._poisoned)}

    def _is_only_written(self, index: int, call: Callable[[], Any], reference: Reference) -> bool:
        """Whether a call writes the view, and gives the same outputs whatever it held before."""
        tensor = self._tensors[index]
        expected = reference.elements(reference.outline[self._names[index]]).to(tensor.device)
        expected = expected.view(tensor.shape)
        self.inputs.restore_all()
        may_be_skipped = _same(tensor, expected)
        before = _disturb(tensor).clone()
        returned = call()
        skipped = may_be_skipped & _same(tensor, before)
        tensor.copy_(torch.where(skipped, expected, tensor))
        try:
            check(self._job, self.outputs(returned), reference, self.tolerances)
        except WrongResult:
            return False
        return not skipped.all()

    def _can_disturb(self, index: int) -> bool:
        """Integers may be indices, and other ones could make the reference fault."""
        view = self._views[index]
        neighbours = (other for other in self._views if other.storage == view.storage)
        repeats = any(size > 1 and not step for size, step in zip(view.shape, view.strides))
        return not repeats and all(other.dtype in _FLOATS for other in neighbours)

    def _poison(self) -> None:
        for index in self._poisoned:
            self._tensors[index].fill_(float("nan"))

    def _views_of(self, arguments: Any) -> set[int]:
        return {n for n, view in enumerate(self._views) if set(view.arguments) & set(arguments)}


def _name_views(views: list[View]) -> list[str]:
    """By their arguments. One that holds several tensors has x, x#2 and so on."""
    firsts = [view.arguments[0] for view in views]
    counts = [firsts[: index + 1].count(name) for index, name in enumerate(firsts)]
    taken = [count > 1 or name == "result" for name, count in zip(firsts, counts)]
    return [f"{n}#{count}" if clash else n for n, count, clash in zip(firsts, counts, taken)]


def _covers(tensor: Any, storage: Any) -> bool:
    return bool(tensor.nbytes == len(storage) and all(tensor.stride()))


def _disturb(tensor: Any) -> Any:
    """Other values, as mild as the old: what was positive, or a probability, still is."""
    return tensor.mul_(0.5).add_(0.25)


def _same(left: Any, right: Any) -> Any:
    return (left == right) | ((left != left) & (right != right))


def _checksum(content: Any) -> int:
    is_whole_words = len(content) and len(content) % 8 == content.storage_offset() % 8 == 0
    return int((content.view(torch.int64) if is_whole_words else content).sum())
