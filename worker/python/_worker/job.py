"""What the setup message says."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .policy import Policy


@dataclass(frozen=True)
class Job:
    files: str
    scratch: str
    source: str
    function: str
    reference_function: str | None
    problem: dict[str, Any]
    device: dict[str, Any]
    tolerance: dict[str, float]  # `rtol` and `atol`, where the job gives them
    policy: Policy

    @classmethod
    def of(cls, setup: dict[str, Any]) -> Job:
        return cls(
            files=setup["files"],
            scratch=setup["scratch"],
            source=setup["source"],
            function=setup["function"],
            reference_function=setup.get("reference_function"),
            problem=setup.get("problem") or {},
            device=setup.get("device") or {},
            tolerance={name: setup[name] for name in ("rtol", "atol") if name in setup},
            policy=Policy.of(setup["policy"]),
        )

    @property
    def gpu(self) -> bool:
        return bool(self.device.get("gpu"))
