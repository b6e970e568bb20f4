"""One config's callable, from the user's function to checked calls and timed ones."""

from __future__ import annotations

import functools
import gc
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from isotune._arrays import is_on_gpu

from . import checker, compare, cuda, frameworks, poison
from .allocations import allocations
from .failures import WrongResult
from .gpu_kernels import Kernels
from .inputs import Datum
from .link import Message
from .made_call import MadeCall
from .outputs import Reference, returned_parts
from .phases import Phases
from .program import Program, seed_generators
from .subject import Subject
from .timers import EventTimer, HostTimer, Timer
from .workspaces import Workspaces


@dataclass
class RunState:
    """What a run child keeps from one request to the next."""

    program: Program
    phases: Phases
    compiled_here: threading.Event  # a kernel was not in the cache
    context: cuda.Context | None = None
    kernels: Kernels | None = None
    events: EventTimer | None = None
    workspaces: Workspaces = field(default_factory=Workspaces)
    has_tried_extremes: bool = False  # a finalist does that in its first round
    _subject: Subject | None = None

    def make(
        self, request: Message, wanted: Any = None, seed: int = 0, poison_byte: int | None = None
    ) -> Subject:
        """The last subject is of no more use: the two may share globals, and would need twice the
        memory. `wanted` is the reference's study, if there is one yet.
        """
        self.discard()
        job = self.program.job
        self.phases.enter("compile")
        byte = job.policy.poison_byte if poison_byte is None else poison_byte
        allocating = functools.partial(allocations.making, byte, not job.gpu)
        self._subject = self.program.make(request, seed, allocating, wanted)
        self.finish()
        return self._subject

    def discard(self) -> None:
        subject, self._subject = self._subject, None
        if subject:
            subject.discard()

    def finish(self) -> None:
        """Waits for the user's code, if it goes on on the GPU."""
        if self.context:
            self.phases.enter("launch")
            self.context.synchronize()
        self.phases.enter("work")


class Trial:
    def __init__(
        self,
        state: RunState,
        request: Message,
        study: Any,
        *,
        seed: int = 0,
        poison_byte: int | None = None,
        values: Callable[[Subject], Mapping[Datum, Any]] | None = None,
    ) -> None:
        """Makes the callable and calls it once, which is when frameworks compile and load.

        `values` gives other contents for its inputs, which it gets before that call. An earlier
        trial is of no more use.
        """
        self._state, self._job = state, state.program.job
        self._poison_byte = self._job.policy.poison_byte if poison_byte is None else poison_byte
        while True:
            self.subject = state.make(request, study, seed, poison_byte)
            state.phases.mark("make")
            if isinstance(self.subject, MadeCall):
                self.subject.workspaces |= state.workspaces.known(request)
            if study is not None:
                self.subject.adopt(study)
            if values:
                self.subject.inputs.replace(values(self.subject))
            unknown = self._call_first(request, study)
            if not unknown:
                break
            state.workspaces.examine(state.make, self._job, request, unknown)
        self.subject.inputs.find_changes()
        state.phases.mark("find_changes")

    def _call_first(self, request: Message, study: Any) -> dict[str, tuple[int, bool]]:
        """What it changed that may be a workspace, and has not been examined."""
        job, state, subject = self._job, self._state, self.subject
        state.phases.enter("compile" if job.gpu and frameworks.uses_triton() else "launch")
        seed_generators()
        with allocations.calling(self._poison_byte, not job.gpu, is_first=True):
            returned = subject.function()
        self._after(returned)
        state.phases.mark("first_call")
        # Events would miss the work of a callable that runs on the CPU.
        parts = returned_parts(returned).values()
        self._on_gpu = job.gpu and (subject.inputs.on_gpu or any(map(is_on_gpu, parts)))
        if not isinstance(subject, MadeCall) or (study is None and request["type"] != "prepare"):
            return {}
        return state.workspaces.unknown(request, subject.possible_workspaces(returned))

    def call(self) -> Any:
        """What a call on the inputs as they are returns, with all fresh memory poisoned."""
        state, byte = self._state, self._poison_byte
        seed_generators()
        if state.context:
            poison.free_device_blocks(byte, state.context)
        if state.kernels:
            state.kernels.poison_shared_memory(self._job.policy.poison_byte)
        state.phases.enter("launch")
        with allocations.calling(byte, not self._on_gpu):
            returned = self.subject.function()
        self._after(returned)
        return returned

    def outputs(self, reference: Reference | None = None) -> dict[str, Any]:
        """Those of a call on the inputs as they were. The next call may overwrite them."""
        self.subject.inputs.restore_all()
        return self.subject.outputs(self.call(), reference)

    def judge(self, outputs: Mapping[str, Any], reference: Reference | None) -> None:
        """Raises WrongResult."""
        if self.subject.checker:
            checker.ask(self.subject, outputs, reference)
        elif reference:
            compare.check(self._job, outputs, reference, self.subject.rules(reference))

    def check(self, reference: Reference | None, failing: str = "") -> dict[str, Any]:
        """A call's outputs. Raises WrongResult, with `failing` in front of the difference."""
        try:
            outputs = self.outputs(reference)
            self.judge(outputs, reference)
        except WrongResult as error:
            raise error.reworded(before=failing) from None
        return outputs

    def sample(self, mode: str, best_ms: float | None) -> tuple[list[float], Timer]:
        rules, events = self._job.policy.sampling[mode], self._state.events
        timer: Timer = HostTimer(self._state.context)
        if events and self._on_gpu:
            timer = events.begin(self.subject.inputs.restore_changes)
        samples: list[float] = []
        gc.disable()
        try:
            self._keep_busy(self._job.policy.first_load_s)
            began = time.monotonic()
            while not rules.is_enough(samples, time.monotonic() - began, best_ms):
                self._keep_busy(self._job.policy.each_load_s)
                samples.append(self.time_ms(timer))
        finally:
            gc.enable()
        self._after(None)
        return samples, timer

    def time_ms(self, timer: Timer) -> float:
        self.subject.inputs.restore_changes()
        self._state.phases.enter("launch")
        return timer.time_ms(self.subject.function)

    def _keep_busy(self, seconds: float) -> None:
        batch, now = 1, time.monotonic()
        end = now + seconds
        while now < end:
            self._state.phases.enter("launch")
            for _ in range(batch):
                self.subject.inputs.restore_changes()
                self.subject.function()
            gc.collect(0)  # It is off, and a call's garbage may hold tensors.
            if self._state.context:
                self._state.context.synchronize()
            before, now = now, time.monotonic()
            batch *= 2 if now - before < self._job.policy.load_batch_s else 1

    def _after(self, returned: Any) -> None:
        self._state.finish()
        data = self.subject.inputs.data
        allocations.check_guards(
            lambda: [*((it.name, it.value) for it in data), *returned_parts(returned).items()]
        )
