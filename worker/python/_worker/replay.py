"""Checks a captured call, whose outputs are among its arguments."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import torch

from isotune._capture import Manifest, View
from isotune._internals.triton import map_argument

from . import bits, poison
from .compare import check
from .failures import WrongResult
from .inputs import Datum, Hooks, Inputs, SavedStorage, repeats
from .job import Job
from .outputs import Reference, sealed
from .subject import Subject, copy_of

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_ORDINARY = 0.75  # exact in every float type


@dataclasses.dataclass
class Steps:
    """A call, which is timed, and untimed hooks around the restoring of its arguments."""

    call: Callable[[], Any]
    before_restoring: Callable[[], object] = lambda: None
    after_restoring: Callable[[], object] = lambda: None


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
        arguments: dict[str, Any],
        tensors: list[Any],
        lives: list[Any],
        storages: list[SavedStorage],
        steps: Steps,
    ) -> None:
        super().__init__(job, steps.call, Inputs())
        self.inputs.hooks = Hooks(steps.before_restoring, self._poison, steps.after_restoring)
        self._checks, self._views, self._arguments = manifest.checks, manifest.views, arguments
        self._tensors, self._lives, self._storages = tensors, lives, storages
        self._names = _name_views(manifest.views)
        self._scratch = self._views_of(manifest.checks.scratch)
        self.settings = {}
        for name, members in manifest.checks.tolerances.items():
            # A name that is no argument's is that of something returned.
            views = [self._names[index] for index in self._views_of([name])]
            for place in views if name in arguments else [name.replace('"', "'")]:
                self.settings[place] = {**self.settings.get(place, {}), **members}
        self._data = [
            Datum(name, tensor, storages[view.storage], may_vary=self._can_vary(index))
            for index, (name, tensor, view) in enumerate(zip(self._names, tensors, self._views))
        ]
        self.free = {self._data[index] for index in self._scratch}
        self._comparable: list[list[Datum]] = [self._add(at) for at in range(len(storages))]
        self._written: set[int] = set()  # storages
        self._poisoned: set[int] = set()  # views
        # Of those, the ones that the reference writes only in part, with what they held.
        self._partial: dict[int, Any] = {}

    def _add(self, storage: int) -> list[Datum]:
        """Adds its data to the inputs. Gives those that are compared if the storage is written."""
        views = [index for index, view in enumerate(self._views) if view.storage == storage]
        data, live = [self._data[index] for index in views], self._lives[storage]
        kinds = {datum.view.dtype for datum in data}
        comparable = [datum for datum in data if datum not in self.free]
        if len(comparable) < len(data):
            self.free |= set(data)  # What shares memory with a workspace cannot be bound to stay.
        elif not any(_covers(datum.view, live) for datum in data):
            kind = data[0].view.dtype if len(kinds) == 1 else torch.uint8
            whole = live[: len(live) - len(live) % kind.itemsize].view(kind)
            name = f"{data[0].name} (the storage under it)"
            data.append(Datum(name, whole, self._storages[storage], may_vary=False))
            comparable += data[-1:] if len(kinds) == 1 else []
        for datum in data:
            self.inputs.add(datum)
        return comparable

    def adopt(self, study: dict[str, list[int]]) -> None:
        self._set_written(set(study["written"]))
        self._poisoned, self._partial = set(study["poisoned"]), dict.fromkeys(study["partial"])

    def _set_written(self, storages: set[int]) -> None:
        self._written, self.is_studied = storages, True
        self.written = {it: it.name for at in sorted(storages) for it in self._comparable[at]}
        saved = [self._storages[at] for at in storages]
        self.free |= {datum for datum in self.inputs.data if datum.saved in saved}

    def outputs(self, returned: Any, reference: Reference | None = None) -> dict[str, Any]:
        for index, held in self._partial.items() if reference else ():
            # Where the reference writes nothing, a config may write what was there anyway.
            tensor, expected = self._tensors[index], self._expected(index, reference)
            tensor.masked_fill_((expected != expected) & (tensor == held), float("nan"))
        return super().outputs(returned)

    def arguments(self) -> dict[str, Any]:
        data = {id(datum.view): datum for datum in self._data}
        return {
            name: map_argument(value, lambda it: copy_of(data[id(it)]) if id(it) in data else it)
            for name, value in self._arguments.items()
        }

    def unwritten_nans(self) -> Collection[str]:
        return {self._names[index] for index in self._partial}

    def study(self, call: Callable[[], Any]) -> dict[str, list[int]]:
        self.inputs.restore_all()
        for index in filter(self._can_vary, range(len(self._views))):
            self._refuse_to_build_on_nan(index, call)
        call()
        self._written = {n for n, storage in enumerate(self._storages) if storage.has_changed()}
        floats = [index for index in range(len(self._views)) if self._can_disturb(index)]
        self.inputs.restore_all()
        for place, index in enumerate(floats, start=1):
            # Each gets its own offset, or a kernel that copies one to another would change nothing.
            # The roll moves the largest element, so that an argmax changes too.
            tensor = _disturb(self._tensors[index], 0.5 * place / len(floats))
            tensor.copy_(tensor.roll(1))
        before = list(map(bits.digest, self._lives))
        call()
        changed = {n for n, live in enumerate(self._lives) if bits.digest(live) != before[n]}
        was_right = changed - self._written
        self._set_written(changed | self._written)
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
        with sealed(self.job.policy, self.outputs(call())) as reference:
            self._poisoned = {
                index
                for index in fills.keys() - spared
                if all(self._ignores(fill, index, call, reference) for fill in fills[index])
            }
            self.inputs.restore_all()
            call()
            partial = [index for index in self._poisoned if self._keeps_poison(index, reference)]
        self._partial = dict.fromkeys(partial)
        return {"written": sorted(self._written), "poisoned": [*self._poisoned], "partial": partial}

    def _refuse_to_build_on_nan(self, index: int, call: Callable[[], Any]) -> None:
        """An argument that is mostly NaN is taken for uninitialised. Raises WrongResult if the call
        updates it from what it holds, since NaN would then match NaN in every config.
        """
        tensor = self._tensors[index]
        was_nan = tensor.isnan()
        if 2 * int(was_nan.sum()) <= tensor.numel():
            return
        call()
        stays_nan = was_nan & tensor.isnan()
        self.inputs.restore_all()
        tensor.masked_fill_(was_nan, _ORDINARY)
        call()
        follows = (stays_nan & (tensor != _ORDINARY) & ~tensor.isnan()).any()
        self.inputs.restore_all()
        if follows:
            raise WrongResult(
                f"the reference's {self._names[index]} depends on the NaN that it held before the "
                "call, as with `+=` on the result of empty(). Make it with zeros(), or name it in "
                "reset_to_zero",
                poisoned=True,
            )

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
            rules = self.rules(reference).without_mismatch()
            check(self.job, self.outputs(returned), reference, rules)
        except WrongResult:
            return False
        return not skipped.all()

    def _keeps_poison(self, index: int, reference: Reference) -> bool:
        """Whether the last call left some of the view's poison, or passed it on as another NaN."""
        tensor = self._tensors[index]
        if not tensor.isnan().any():
            return False
        passed_on = tensor.isnan() & ~self._expected(index, reference).isnan()
        return bool((passed_on | poison.is_poison(self.job.policy.poison_byte, tensor)).any())

    def _can_disturb(self, index: int) -> bool:
        view = self._views[index]
        neighbours = (other for other in self._views if other.storage == view.storage)
        is_floats = all(other.dtype in _FLOATS for other in neighbours)
        return is_floats and not repeats(self._tensors[index])

    def _can_vary(self, index: int) -> bool:
        return index not in self._scratch and self._can_disturb(index)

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
            return poison.fill(self.job.policy.poison_byte, tensor)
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
