"""One timed call, by the host's clock or by the GPU's, and whether anything disturbed it."""

from __future__ import annotations

import resource
import time
from collections.abc import Callable
from typing import Any, Protocol

from . import cuda
from .gpu_kernels import Kernels
from .job import Job

_FIRST_PAUSE_SECONDS = 300e-6
_LONGEST_PAUSE_SECONDS = 0.05
_PAUSE_TRIES = 4
_THROTTLED_SHARE = 0.75
_PREEMPTED_SHARE = 0.1


class Timer(Protocol):
    def time_ms(self, function: Callable[[], Any]) -> float: ...

    def disturbance(self) -> str | None:
        """Why the times so far are suspect, if they are."""

    def caveat(self) -> str | None:
        """What the user should know of how they were taken."""


class HostTimer:
    def __init__(self, context: cuda.Context | None) -> None:
        self._context = context
        self._calls = self._preempted = 0

    def time_ms(self, function: Callable[[], Any]) -> float:
        if self._context:
            self._context.synchronize()
        before, running = resource.getrusage(resource.RUSAGE_THREAD), time.thread_time()
        start = time.perf_counter()
        outputs = function()
        if self._context:
            self._context.synchronize()
        elapsed = time.perf_counter() - start
        running, after = time.thread_time() - running, resource.getrusage(resource.RUSAGE_THREAD)
        del outputs  # Freeing them is not part of the call.
        self._calls += 1
        # A call that sleeps or waits for its own threads is off the processor by choice.
        if after.ru_nivcsw - before.ru_nivcsw > after.ru_nvcsw - before.ru_nvcsw:
            self._preempted += running < (1 - _PREEMPTED_SHARE) * elapsed
        return elapsed * 1e3

    def disturbance(self) -> str | None:
        is_busy = 2 * self._preempted > self._calls
        return "other programs kept the processor busy" if is_busy else None

    def caveat(self) -> str | None:
        if self._context:
            return "the callable has no input or output on the GPU, so the host's clock times it"
        return None


class EventTimer:
    """Pauses the stream while Python queues the call, so that only the GPU's work is timed."""

    def __init__(self, job: Job, context: cuda.Context, kernels: Kernels | None) -> None:
        self._context, self._kernels = context, kernels
        # Under steady load the clock is meant to drop.
        self._clock_khz = 0 if job.policy.first_load_s else job.device.get("clock_khz", 0)
        self._flush_bytes = job.policy.flush_bytes
        self._flush_address = context.allocate(self._flush_bytes) if self._flush_bytes else 0
        self._start, self._stop = context.new_event(), context.new_event()
        self._join = context.new_event(timed=False)
        self._spans_streams = context.can_span_streams(self._join)
        self.begin(lambda: None)
        context.pause(0)  # The first pause starts a driver thread, which must not be timed.

    def begin(self, restore: Callable[[], None]) -> Timer:
        """For another callable, whose inputs `restore` makes fit for the next call."""
        self._restore = restore
        self._pause_seconds = _FIRST_PAUSE_SECONDS
        self._waits_for_gpu = False  # if the callable does, no pause can hide its host code
        return self

    def time_ms(self, function: Callable[[], Any]) -> float:
        for tries_left in reversed(range(_PAUSE_TRIES)):
            in_time, queueing_seconds = self._queue(function)
            self._context.synchronize()
            if in_time or self._waits_for_gpu:
                break
            if tries_left == 0:
                self._waits_for_gpu = True
                break
            longer = 2 * max(self._pause_seconds, queueing_seconds)
            self._pause_seconds = min(longer, _LONGEST_PAUSE_SECONDS)
            self._restore()
        return self._context.elapsed_ms(self._start, self._stop)

    def disturbance(self) -> str | None:
        if not self._kernels:
            return None
        watched = self._kernels.watch()
        # One gap may be a context of ours that is going away; a busy neighbour makes them steadily.
        if watched.gaps >= 2:
            return "another program used the GPU"
        if watched.cycles < _THROTTLED_SHARE * watched.running_ns * self._clock_khz / 1e6:
            return f"the GPU's clock dropped below {_THROTTLED_SHARE:.0%} of its maximum"
        return None

    def caveat(self) -> str | None:
        if self._waits_for_gpu:
            return "the callable waits for the GPU, so its times include Python's overhead"
        if not self._spans_streams:
            return (
                "this driver cannot time every stream, as those for CUDA 12.5 and later can, so "
                "work on a stream that the callable does not join is left out of its times"
            )
        return None

    def _queue(self, function: Callable[[], Any]) -> tuple[bool, float]:
        """Whether all was queued before the GPU reached the first event, and how long that took."""
        context = self._context
        if self._flush_bytes:
            context.demote_persisting_lines()
        began = time.perf_counter()
        if not self._waits_for_gpu:
            context.pause(self._pause_seconds)
        if self._flush_bytes:
            context.fill(self._flush_address, self._flush_bytes, 0)
        context.record(self._start)
        if self._spans_streams:
            context.hold_all_streams(self._start)
        function()
        if self._spans_streams:
            context.join_all_streams(self._join)
        context.record(self._stop)
        return not context.has_passed(self._start), time.perf_counter() - began
