"""Tells the daemon which deadline applies, and keeps a record of where the time went."""

from __future__ import annotations

import time

from .link import Link

_REPEAT_SECONDS = 0.1


class Phases:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._phase = "work"
        self._sent_at = self._marked_at = time.monotonic()
        self._spans: list[str] = []

    def enter(self, phase: str) -> None:
        """Call it before every launch: a phase that goes on has its deadline restarted."""
        now = time.monotonic()
        if phase != self._phase or now - self._sent_at >= _REPEAT_SECONDS:
            self._link.send({"type": "phase", "phase": phase})
            self._phase, self._sent_at = phase, now

    def begin_request(self) -> None:
        self._phase = "work"
        self._marked_at = time.monotonic()

    def mark(self, step: str) -> None:
        """Names the time since the last mark."""
        now = time.monotonic()
        self._spans.append(f"{step}={(now - self._marked_at) * 1e3:.1f}")
        self._marked_at = now

    def take_record(self) -> str:
        spans, self._spans = self._spans, []
        return "ms: " + " ".join(spans)
