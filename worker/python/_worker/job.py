"""What the setup message says."""

from __future__ import annotations

import os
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
    tolerance: dict[str, float]  # `rtol`, `atol` and `mismatch`, where the job gives them
    outputs: dict[str, dict[str, Any]]  # by name: those and `any_order`
    deterministic: bool
    checker: str | None
    values: dict[str, list[Any]]  # a few of each parameter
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
            tolerance={key: setup[key] for key in ("rtol", "atol", "mismatch") if key in setup},
            outputs={
                name.replace('"', "'"): rules for name, rules in setup.get("outputs", {}).items()
            },
            deterministic=bool(setup.get("deterministic")),
            checker=setup.get("checker"),
            values=setup.get("values") or {},
            policy=Policy.of(setup["policy"]),
        )

    @property
    def gpu(self) -> bool:
        return bool(self.device.get("gpu"))

    @property
    def user_folder(self) -> str:
        """What the paths of the job's own files start with."""
        return os.path.join(self.files, "")
