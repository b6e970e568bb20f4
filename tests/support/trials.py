"""Makes the `prepare` and `run` requests of one job, as the daemon does."""

from __future__ import annotations

import json
import os
from typing import Any, ClassVar

from .worker_link import Message, Worker, Workplace


class Trials:
    """Compiles each config once, and holds the job's shared descriptors until `close`."""

    _support: ClassVar[Message] = {}

    def __init__(self, place: Workplace) -> None:
        self.place = place
        self.prepared: Message = {}
        self._binaries: dict[str, Message] = {}
        with place.start("probe") as worker:
            place.setup["device"] = worker.answer()["devices"][0]

    def close(self) -> None:
        for message in (self.prepared, *self._binaries.values()):
            for descriptor in message.get("descriptors", []):
                os.close(descriptor)

    def binary(self, config: Message | None, unit: str) -> Message:
        key = json.dumps([config, unit], sort_keys=True)
        known = self._support if unit == "support" else self._binaries
        if key not in known:
            known[key] = self.place.compile(config, unit)
            assert known[key].get("outcome") == "ok", known[key]
        return known[key]

    def request(
        self, kind: str, config: Message | None, unit: str | None, **members: Any
    ) -> tuple[Message, list[int]]:
        message: Message = {"type": kind, **members}
        descriptors: list[int] = []
        if kind == "run":
            message = {"mode": "quick", "shared": self.prepared["shared"], **message}
            descriptors += self.prepared["descriptors"]
        binaries = {}
        if unit:
            message |= {"unit": unit, "config": config or {}}
            binaries["binary"] = self.binary(config, unit)
        if self.place.setup["language"] == "cuda":
            binaries["support"] = self.binary(None, "support")
        for name, binary in binaries.items():
            message[name] = {**binary, "fd": len(descriptors)}
            descriptors += binary["descriptors"]
        return message, descriptors

    def start(self) -> Worker:
        worker = self.place.start("run")
        first = worker.answer()
        assert first["type"] == "ready", first
        return worker

    def prepare(
        self, config: Message | None = None, unit: str | None = "candidate", **members: Any
    ) -> Message:
        with self.start() as worker:
            self.prepared = worker.ask(*self.request("prepare", config, unit, **members))
        return self.prepared

    def run_in(self, worker: Worker, config: Message, **members: Any) -> Message:
        return worker.ask(*self.request("run", config, "candidate", **members))

    def run(self, config: Message, **members: Any) -> Message:
        """Runs in a fresh process, whose `pid` is added to the answer."""
        with self.start() as worker:
            return {**self.run_in(worker, config, **members), "pid": worker.process.pid}
