"""Answers `run`: checks a config and, unless the mode is `check`, times it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from . import gaps, second_set
from .failures import WrongResult
from .link import JobError, Message
from .narrow import call_narrow
from .outputs import Reference, UncheckableError, digests
from .prepare import read_shared
from .trial import RunState, Trial

# To see outputs vary, calls follow one another directly: at most so many, for about so long.
_WATCHED_CALLS, _WATCHED_SECONDS = 4, 0.05


def measure(state: RunState, request: Message, fds: Sequence[int]) -> Message:
    notes, reference = read_shared(request, fds)
    mode = request.get("mode", "quick")
    if request.get("data_seed"):
        warning = second_set.check(state, request, notes.study, reference, notes.plan)
        return {"outcome": "ok", "warnings": [warning] if warning else []}
    call_narrow(state, request, notes.study)
    trial = Trial(state, request, notes.study)
    checks = _Checks(state, trial, reference, mode)
    checks.repeat()
    state.phases.mark("check")
    result: Message = {"outcome": "ok"}
    if mode != "check":
        result["samples_ms"], timer = trial.sample(mode, request.get("best_ms"))
        if mode == "careful" and (cause := timer.disturbance()):
            result["suspect"] = cause
        state.phases.mark("time")
        checks.once("after timing, ")
    if reference and checks.doubts:
        gaps.require_written(state, request, notes.study, reference, checks.doubts)
    if mode == "careful" and reference and not state.has_tried_extremes:
        state.has_tried_extremes = True
        gaps.try_extreme_poisons(state, request, notes.study, reference, trial.subject)
    if checks.varying:
        result["varies"] = checks.varying
    state.phases.mark("check_again")
    return result


class _Checks:
    def __init__(
        self, state: RunState, trial: Trial, reference: Reference | None, mode: str
    ) -> None:
        self._state, self._trial, self._reference, self._mode = state, trial, reference, mode
        self._is_deterministic = state.program.job.deterministic
        self._watches = self._is_deterministic or mode == "careful"
        self._first: dict[str, int] | None = None
        self.varying: str | None = None
        self.doubts: dict[str, Any] | None = None

    def repeat(self) -> None:
        self.once()
        began = time.monotonic()
        for count in range(1, _WATCHED_CALLS) if self._watches else ():
            is_needed = self._is_deterministic and count == 1
            if is_needed or time.monotonic() - began < _WATCHED_SECONDS:
                self.once()

    def once(self, failing: str = "") -> None:
        subject, reference = self._trial.subject, self._reference
        if not (reference or subject.checker or self._watches):
            return
        try:
            outputs = self._trial.check(reference, failing)
        except UncheckableError as error:
            if reference:
                raise
            if subject.checker or self._is_deterministic:
                raise JobError(f"{subject.job.source}: {error}") from error
            return
        if self.doubts is None and reference and not subject.checker:
            thorough = self._mode != "quick"
            self.doubts = gaps.integers_in_doubt(self._state, subject, outputs, reference, thorough)
        if self._watches:
            self._watch(digests(outputs))

    def _watch(self, found: dict[str, int]) -> None:
        first = self._first = self._first or found
        for place in (place for place in found if found[place] != first.get(place)):
            self.varying = self.varying or place
            if self._is_deterministic:
                raise WrongResult(
                    f'{place} differs from call to call; it would pass without "deterministic"'
                )
