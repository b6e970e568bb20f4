"""A captured launch of a Triton kernel, with a list of configs."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable
from typing import Any

import torch
import triton

from isotune._pickling import fingerprint
from isotune._triton_recipe import Recipe, shape_descriptors

from .captured import CapturedProgram
from .failures import summary
from .link import JobError, Message
from .replay import Steps


class TritonCall(CapturedProgram):
    recipe: Recipe

    def before_compiles(self) -> None:
        super().before_compiles()
        self._adopt_kernel()

    def before_slot(self) -> None:
        super().before_slot()
        self._adopt_kernel()
        if self.job.gpu:
            # For kernels that make tensor descriptors on the device.
            triton.set_allocator(
                lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda")
            )

    def rehearse(self, request: Message) -> object:
        launch = self.recipe.launches.find(request["config"])
        values = {**self.arguments, **launch.options}
        shape_descriptors(values, launch.pre_hook)
        self.recipe.kernel.run(**values, grid=launch.grid, warmup=False)
        # A hook may do what the launch does not show.
        return request["config"] if launch.pre_hook or self.recipe.pre_hook else ()

    def prepare_call(self, request: Message) -> Steps:
        recipe = self.recipe
        launch = recipe.launches.find(request["config"])
        values = {**self.arguments, **launch.options}
        called = False

        def call() -> None:
            nonlocal called
            for hook in filter(None, (launch.pre_hook, recipe.pre_hook)):
                _run_hook(hook, values)
            called = True
            recipe.kernel.run(**values, grid=launch.grid, warmup=False)

        def undo() -> None:
            """The post hook often undoes the launch, so it waits until the outputs are checked."""
            nonlocal called
            if called and recipe.post_hook:
                _run_hook(recipe.post_hook, values, exception=None)
            called = False

        def reset() -> None:
            for name in recipe.reset_to_zero:
                if values.get(name) is not None:
                    values[name].zero_()

        return Steps(call, undo, reset)

    def _adopt_kernel(self) -> None:
        if fingerprint(self.recipe.kernel) != self.recipe.fingerprint:
            raise JobError("a global that the kernel uses has changed, or does not survive a copy")
        # With the caller's cache, the caller need not compile the winner again.
        with contextlib.suppress(OSError), tempfile.TemporaryFile(dir=self.recipe.cache_folder):
            os.environ["TRITON_CACHE_DIR"] = self.recipe.cache_folder


def _run_hook(hook: Callable[..., object], values: dict[str, Any], **options: object) -> None:
    """One that fails here may well work in the caller's process, which is then left to tune."""
    try:
        hook(values, **options)
    except Exception as error:
        raise JobError(f"a hook fails in a worker with {summary(error)}") from error
