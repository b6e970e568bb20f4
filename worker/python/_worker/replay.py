"""Checks a captured call, whose outputs are among its arguments."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Callable
from typing import Any

import torch

from isotune._capture import Manifest, View

from . import poison
from .compare import check
from .failures import WrongResult
from .inputs import Inputs, SavedStorage
from .job import Job
from .outputs import Reference, plain, seal
from .program import Subject

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


@dataclasses.dataclass
class Steps:
    """A call, which is timed, and untimed hooks around the restoring of its arguments."""

    call: Callable[[], Any]
    before_restoring: Callable[[], object] = lambda: None
    after_restoring: Callable[[], object] = lambda: None


@dataclasses.dataclass
class _Step:
    """An action that poses as a saved input, so that it runs in order as those are restored."""

    restore: Callable[[], Any]
    also_when_timed: bool = True

    def has_changed(self) -> bool:
        return self.also_when_timed


class Replay(Subject):
    """Nobody says which arguments are outputs, so the reference's calls are studied.

    A storage that the reference writes is compared with what it left there, and any other must stay
    as it was. An output may hold the right values already, from an earlier call, and would excuse a
    config that skips work. So one whose old values do not matter is poisoned first.
    """

    advice_if_unchecked = "the kernel changes none of its arguments, so no config is checked"

    def __init__(
        self,
        job: Job,
        manifest: Manifest,
        tensors: list[Any],
        lives: list[Any],
        storages: list[SavedStorage],
        steps: Steps,
        study: dict[str, list[int]],
    ) -> None:
        first, last = _Step(steps.before_restoring), _Step(steps.after_restoring)
        poisoning = _Step(self._poison, also_when_timed=False)
        on_gpu = any(storage.on_gpu for storage in manifest.storages)
        super().__init__(steps.call, Inputs([first, *storages, poisoning, last], on_gpu))
        self._job, self._checks, self._views = job, manifest.checks, manifest.views
        self._tensors, self._lives, self._storages = tensors, lives, storages
        self._names = _name_views(manifest.views)
        self._scratch = self._views_of(manifest.checks.scratch)
        self.tolerances = {
            self._names[index]: tolerance
            for argument, tolerance in manifest.checks.tolerances.items()
            for index in self._views_of([argument])
        }
        self._written = set(study.get("written", ()))  # storages
        self._poisoned = set(study.get("poisoned", ()))  # views
        # Of those, the ones that the reference writes only in part, with what they held.
        self._partial: dict[int, Any] = dict.fromkeys(study.get("partial", ()))

    def outputs(self, returned: Any, reference: Reference | None = None) -> dict[str, Any]:
        for index, held in self._partial.items() if reference else ():
            # Where the reference writes nothing, a config may write what was there anyway.
            tensor, expected = self._tensors[index], self._expected(index, reference)
            tensor.masked_fill_((expected != expected) & (tensor == held), float("nan"))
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
        for place, index in enumerate(floats, start=1):
            # Each gets its own offset, or a kernel that copies one to another would change nothing.
            # The roll moves the largest element, so that an argmax changes too.
            tensor = _disturb(self._tensors[index], 0.5 * place / len(floats))
            tensor.copy_(tensor.roll(1))
        before = list(map(_checksum, self._lives))
        call()
        changed = {n for n, live in enumerate(self._lives) if _checksum(live) != before[n]}
        was_right, self._written = changed - self._written, changed | self._written
        # A mild change goes first, as NaN may derail a kernel that reads it. It can hide within the
        # tolerance, and NaN cannot. Integers may be indices or locks, and are changed only in need.
        fills = {
            index: (_disturb, self._spoil) if index in floats else (self._spoil,)
            for index, view in enumerate(self._views)
            if view.storage in (self._written if index in floats else was_right)
            and (index in floats or (view.dtype in _INTEGERS and all(view.strides)))
        }

        self.inputs.restore_all()
        spared = self._scratch | self._views_of(self._checks.accumulators)
        with contextlib.ExitStack() as stack:
            fds = seal(self._job.policy, self.outputs(call()))
            for fd in fds:
                stack.callback(os.close, fd)
            reference = Reference(fds)
            self._poisoned = {
                index
                for index in fills.keys() - spared
                if all(self._ignores(fill, index, call, reference) for fill in fills[index])
            }
            self.inputs.restore_all()
            call()
            partial = [index for index in self._poisoned if self._keeps_poison(index, reference)]
        return {"written": sorted(self._written), "poisoned": [*self._poisoned], "partial": partial}

    def _expected(self, index: int, reference: Any) -> Any:
        flat = reference.elements(reference.outline[self._names[index]])
        return flat.to(self._tensors[index].device).view(self._views[index].shape)

    def _ignores(
        self, fill: Callable[[Any], Any], index: int, call: Callable[[], Any], reference: Reference
    ) -> bool:
        """Whether a call writes the view, and gives the same outputs after `fill` changed it."""
        tensor, expected = self._tensors[index], self._expected(index, reference)
        self.inputs.restore_all()
        may_be_skipped = _same(tensor, expected)
        before = fill(tensor).clone()
        returned = call()
        skipped = may_be_skipped & _same(tensor, before)
        tensor.copy_(torch.where(skipped, expected, tensor))
        try:
            check(self._job, self.outputs(returned), reference, self.tolerances)
        except WrongResult:
            return False
        return not skipped.all()

    def _keeps_poison(self, index: int, reference: Reference) -> bool:
        """Whether the last call left some of the view's poison, or passed it on as another NaN."""
        tensor = self._tensors[index]
        if not tensor.isnan().any():
            return False
        passed_on = tensor.isnan() & ~self._expected(index, reference).isnan()
        return bool((passed_on | poison.is_poison(self._job.policy, tensor)).any())

    def _can_disturb(self, index: int) -> bool:
        view = self._views[index]
        neighbours = (other for other in self._views if other.storage == view.storage)
        repeats = any(size > 1 and not step for size, step in zip(view.shape, view.strides))
        return not repeats and all(other.dtype in _FLOATS for other in neighbours)

    def _poison(self) -> None:
        self._partial = {index: self._tensors[index].clone() for index in self._partial}
        for index in self._poisoned - self._partial.keys():
            self._spoil(self._tensors[index])
        # A config may skip what the reference copies onto itself, so here any NaN must do.
        for index in self._partial:
            self._tensors[index].fill_(float("nan"))

    def _spoil(self, tensor: Any) -> Any:
        """Floats get the poison. Integers may be indices, so only their last bit is flipped."""
        if tensor.dtype in _FLOATS:
            return poison.fill(self._job.policy, tensor)
        return tensor.bitwise_xor_(True)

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


def _disturb(tensor: Any, offset: float = 0.25) -> Any:
    """Other values, as mild as the old: what was positive, or a probability, still is."""
    return tensor.mul_(0.5).add_(offset)


def _same(left: Any, right: Any) -> Any:
    return (left == right) | ((left != left) & (right != right))


def _checksum(content: Any) -> int:
    is_whole_words = len(content) and len(content) % 8 == content.storage_offset() % 8 == 0
    return int((content.view(torch.int64) if is_whole_words else content).sum())
