"""A program that is one captured call of a kernel, with copies of its arguments."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any

import torch

from isotune._capture import Manifest, View
from isotune._internals.torch import phantom
from isotune._parcels import Reader

from .failures import summary
from .inputs import SavedStorage
from .job import Job
from .link import JobError, Link, Message
from .program import Allocating, Program
from .replay import Replay, Steps
from .subject import Subject


class Preload(Program):
    """Its file only imports, for the sake of the servers that are forked from it."""

    def rehearse(self, request: Message) -> None:
        raise JobError("a preload has nothing to tune")

    def make(self, request: Message, seed: int, allocating: Allocating, study: Any) -> Subject:
        raise JobError("a preload has nothing to tune")


class CapturedProgram(Program):
    arguments: dict[str, Any]
    recipe: Any
    only_launches = True

    def __init__(self, job: Job, fds: Sequence[int]) -> None:
        super().__init__(job)
        self._parcel = Reader(fds)
        self._manifest = Manifest.read(self._parcel.description)
        self._manifest.prepare_process()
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
    def prepare_call(self, request: Message) -> Steps:
        """How to call the kernel with a request's config."""

    def make(self, request: Message, seed: int, allocating: Allocating, study: Any) -> Subject:
        self.release()
        lives, storages = [], []
        for storage in self._manifest.storages:
            device = "cuda" if storage.on_gpu else "cpu"
            size = storage.lead + storage.span.size
            with allocating():
                whole = torch.empty(size, dtype=torch.uint8, device=device)
            lives.append(whole[storage.lead :])
            storages.append(SavedStorage(lives[-1], self._parcel.tensor(storage.span)))
        for tensor, view in zip(self._tensors, self._manifest.views):
            under = lives[view.storage].untyped_storage()
            tensor.set_(under, view.offset, view.shape, view.strides)
        steps = self.prepare_call(request)
        replay = Replay(
            self.job, self._manifest, self.arguments, self._tensors, lives, storages, steps
        )
        replay.checker = self._checker
        replay.inputs.restore_all()
        return replay

    def release(self) -> None:
        for tensor in self._tensors:
            tensor.set_()

    def _load(self, make_tensor: Callable[[View], Any]) -> None:
        self._tensors = list(map(make_tensor, self._manifest.views))
        try:
            self.arguments, self.recipe, self._checker = self._manifest.load(self._tensors)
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
