"""One config's callable, from the user's function to checked calls and timed ones."""

from __future__ import annotations

import gc
import threading
import time
from dataclasses import dataclass
from typing import Any

from isotune._arrays import is_on_gpu

from . import cuda, frameworks, poison
from .compare import check
from .failures import WrongResult
from .gpu_kernels import Kernels
from .link import Message
from .outputs import Reference, leaves
from .phases import Phases
from .program import Program, seed_generators
from .timers import EventTimer, HostTimer, Timer


@dataclass(frozen=True)
class RunState:
    """What a run child has before its first request."""

    program: Program
    phases: Phases
    context: cuda.Context | None
    kernels: Kernels | None
    events: EventTimer | None
    compiled_here: threading.Event  # a kernel was not in the cache


class Trial:
    def __init__(self, state: RunState, request: Message) -> None:
        """Makes the callable and calls it once, which is when frameworks compile and load."""
        self._state = state
        job, phases = state.program.job, state.phases
        self._policy = job.policy
        phases.enter("compile")
        with poison.host_allocations(job.policy, not job.gpu), poison.torch_allocations(job.policy):
            self.subject = state.program.make(request)
        self._finish()
        phases.mark("make")
        self._function, self.inputs = self.subject.function, self.subject.inputs
        phases.enter("compile" if job.gpu and frameworks.uses_triton() else "launch")
        seed_generators()
        outputs = self._function()
        self._finish()
        phases.mark("first_call")
        # Events would miss the work of a callable that runs on the CPU.
        self._on_gpu = job.gpu and (self.inputs.on_gpu or any(map(is_on_gpu, leaves(outputs))))
        del outputs
        self.inputs.find_changes()
        phases.mark("find_changes")

    def call(self) -> Any:
        """What a call on the inputs as they are returns, with all fresh memory poisoned."""
        seed_generators()
        if self._state.context:
            poison.free_device_blocks(self._policy, self._state.context)
        if self._state.kernels:
            self._state.kernels.poison_shared_memory(self._policy.poison_byte)
        self._state.phases.enter("launch")
        with poison.host_allocations(self._policy, not self._on_gpu):
            returned = self._function()
        self._finish()
        return returned

    def outputs(self, reference: Reference | None = None) -> dict[str, Any]:
        """The outputs of a call on the original inputs."""
        self.inputs.restore_all()
        return self.subject.outputs(self.call(), reference)

    def check(self, reference: Reference, failing: str = "") -> None:
        """Raises WrongResult, with `failing` in front of the difference."""
        try:
            outputs = self.outputs(reference)
            check(self._state.program.job, outputs, reference, self.subject.tolerances)
        except WrongResult as error:
            raise WrongResult(f"{failing}{error}") from error

    def sample(self, mode: str, best_ms: float | None) -> tuple[list[float], Timer]:
        rules, events = self._policy.sampling[mode], self._state.events
        timer: Timer = HostTimer(self._state.context)
        if events and self._on_gpu:
            timer = events.begin(self.inputs.restore_changes)
        samples: list[float] = []
        gc.disable()
        try:
            began = time.monotonic()
            while not rules.is_enough(samples, time.monotonic() - began, best_ms):
                self.inputs.restore_changes()
                self._state.phases.enter("launch")
                samples.append(timer.time_ms(self._function))
        finally:
            gc.enable()
        self._state.phases.enter("work")
        return samples, timer

    def _finish(self) -> None:
        if self._state.context:
            self._state.phases.enter("launch")
            self._state.context.synchronize()
        self._state.phases.enter("work")
