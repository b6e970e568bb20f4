"""Answers questions about the GPU in a process that must not start the driver."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any

from isotune._importing import when_imported


class StandIn:
    def __init__(self, device: Mapping[str, Any]) -> None:
        """Takes effect as torch and Triton are imported."""
        self.was_asked = False
        self._active = True
        self._replaced: list[tuple[object, str, Any]] = []
        for library in ("torch", "triton"):
            when_imported(library, functools.partial(self._describe, device))

    def retire(self) -> None:
        """From here on the real GPU answers, also through references that were kept."""
        self._active = False
        while self._replaced:
            owner, name, real = self._replaced.pop()
            if real:
                setattr(owner, name, real)
            else:
                delattr(owner, name)

    def _describe(self, device: Mapping[str, Any], library: Any) -> None:
        internals = importlib.import_module(f"isotune._internals.{library.__name__}")
        internals.describe_gpu(self._answer, device)

    def _answer(self, owner: object, **answers: object) -> None:
        for name, answer in answers.items() if self._active else ():
            real = getattr(owner, name, None)
            self._replaced.append((owner, name, real))
            setattr(owner, name, self._answering(owner, name, answer))

    def _answering(self, owner: object, name: str, answer: object) -> Callable[..., object]:
        def ask(*arguments: object, **options: object) -> object:
            if not self._active:
                return getattr(owner, name)(*arguments, **options)
            self.was_asked = True
            return answer

        return ask
