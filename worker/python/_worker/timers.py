"""One timed call, by the host's clock or by the GPU's."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from . import cuda
from .job import Job

Timer = Callable[[Callable[[], Any]], float]

_FIRST_PAUSE_SECONDS = 300e-6
_LONGEST_PAUSE_SECONDS = 0.05
_PAUSE_TRIES = 4


def host_timer(context: cuda.Context | None) -> Timer:
    def time_call(function: Callable[[], Any]) -> float:
        if context:
            context.synchronize()
        start = time.perf_counter()
        outputs = function()
        if context:
            context.synchronize()
        elapsed = time.perf_counter() - start
        del outputs  # Freeing them is not part of the call.
        return elapsed * 1e3

    return time_call


class EventTimer:
    """Pauses the stream while Python queues the call, so that only the GPU's work is timed."""

    def __init__(self, job: Job, context: cuda.Context) -> None:
        self._context = context
        self._flush_bytes = job.policy.flush_bytes
        self._flush_address = context.allocate(self._flush_bytes) if self._flush_bytes else 0
        self._start, self._stop = context.new_event(), context.new_event()
        self._pause_seconds = _FIRST_PAUSE_SECONDS
        self.waits_for_gpu = False  # if the callable does, no pause can hide its host code
        context.pause(0)  # The first pause starts a driver thread, which must not be timed.

    def timer(self, restore: Callable[[], None]) -> Timer:
        """`restore` makes the inputs fit for another call."""
        self._pause_seconds = _FIRST_PAUSE_SECONDS
        self.waits_for_gpu = False
        return lambda function: self._time_call(function, restore)

    def _time_call(self, function: Callable[[], Any], restore: Callable[[], None]) -> float:
        for tries_left in reversed(range(_PAUSE_TRIES)):
            in_time, queueing_seconds = self._queue(function)
            self._context.synchronize()
            if in_time or self.waits_for_gpu:
                break
            if tries_left == 0:
                self.waits_for_gpu = True
                break
            longer = 2 * max(self._pause_seconds, queueing_seconds)
            self._pause_seconds = min(longer, _LONGEST_PAUSE_SECONDS)
            restore()
        return self._context.elapsed_ms(self._start, self._stop)

    def _queue(self, function: Callable[[], Any]) -> tuple[bool, float]:
        """Whether all was queued before the GPU reached the first event, and how long that took."""
        context = self._context
        began = time.perf_counter()
        if not self.waits_for_gpu:
            context.pause(self._pause_seconds)
        if self._flush_bytes:
            context.fill(self._flush_address, self._flush_bytes, 0)
        context.record(self._start)
        function()
        context.record(self._stop)
        return not context.has_passed(self._start), time.perf_counter() - began
