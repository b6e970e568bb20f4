"""What the setup message says."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    files: str
    scratch: str
    source: str
    function: str
    reference_function: str | None
    problem: dict[str, Any]
    device: dict[str, Any]
    rtol: float | None
    atol: float | None
    warm_cache: bool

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
            rtol=setup.get("rtol"),
            atol=setup.get("atol"),
            warm_cache=bool(setup.get("warm_cache")),
        )

    @property
    def gpu(self) -> bool:
        return bool(self.device.get("gpu"))
