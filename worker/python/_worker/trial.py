"""One config's callable, from the user's function to checked calls and timed ones."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from isotune._arrays import is_on_gpu

from . import cuda, frameworks, poison
from .compare import check
from .failures import WrongResult
from .link import Message
from .outputs import Reference, leaves
from .phases import Phases
from .program import Program, seed_generators
from .timers import EventTimer, Timer, host_timer


@dataclass(frozen=True)
class Effort:
    fewest: int
    most: int
    seconds: float  # beyond the fewest, sampling stops after this long


_EFFORTS = {"quick": Effort(3, 12, 0.03), "careful": Effort(8, 25, 0.1)}
# However few samples there are, this is long enough.
_LONGEST_SECONDS = 1.0
_CLEARLY_SLOWER = 1.5
_SAMPLES_TO_BE_SURE = 3


@dataclass(frozen=True)
class Bench:
    """What a run child has before its first request."""

    program: Program
    phases: Phases
    context: cuda.Context | None
    events: EventTimer | None
    compiled_here: threading.Event  # a kernel was not in the cache


class Trial:
    def __init__(self, bench: Bench, request: Message) -> None:
        """Makes the callable and calls it once, which is when frameworks compile and load."""
        self._bench = bench
        job, phases = bench.program.job, bench.phases
        phases.enter("compile")
        with poison.host_allocations(not job.gpu), poison.torch_allocations():
            self.subject = bench.program.make(request)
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
        if self._bench.context:
            poison.free_device_blocks(self._bench.context)
        self._bench.phases.enter("launch")
        with poison.host_allocations(not self._on_gpu):
            returned = self._function()
        self._finish()
        return returned

    def outputs(self, reference: Reference | None = None) -> dict[str, Any]:
        """Those of a call on the original inputs."""
        self.inputs.restore_all()
        return self.subject.outputs(self.call(), reference)

    def check(self, reference: Reference, failing: str = "") -> None:
        """Raises WrongResult, with `failing` in front of the difference."""
        try:
            outputs = self.outputs(reference)
            check(self._bench.program.job, outputs, reference, self.subject.tolerances)
        except WrongResult as error:
            raise WrongResult(f"{failing}{error}") from error

    def sample(self, mode: str, best_ms: float | None) -> list[float]:
        effort = _EFFORTS[mode]
        samples: list[float] = []
        with self._timer() as time_call:
            began = time.monotonic()
            while len(samples) < effort.most:
                self.inputs.restore_changes()
                self._bench.phases.enter("launch")
                samples.append(time_call(self._function))
                spent = time.monotonic() - began
                if spent > (effort.seconds if len(samples) >= effort.fewest else _LONGEST_SECONDS):
                    break
                if mode == "quick" and best_ms and len(samples) >= _SAMPLES_TO_BE_SURE:
                    if min(samples) > _CLEARLY_SLOWER * best_ms:
                        break
        self._bench.phases.enter("work")
        return samples

    def timing_caveat(self) -> str | None:
        """After `sample`."""
        if self._bench.events and not self._on_gpu:
            return "the callable has no input or output on the GPU, so the host's clock times it"
        if self._bench.events and self._bench.events.waits_for_gpu:
            return "the callable waits for the GPU, so its times include Python's overhead"
        return None

    @contextmanager
    def _timer(self) -> Iterator[Timer]:
        gc.disable()
        try:
            if self._on_gpu and self._bench.events:
                yield self._bench.events.timer(self.inputs.restore_changes)
            else:
                yield host_timer(self._bench.context)
        finally:
            gc.enable()

    def _finish(self) -> None:
        if self._bench.context:
            self._bench.phases.enter("launch")
            self._bench.context.synchronize()
        self._bench.phases.enter("work")
