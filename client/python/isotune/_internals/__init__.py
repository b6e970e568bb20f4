"""All that leans on private names of torch, Triton or Helion: one module for each.

Importing a module here imports its library. Each lists the versions that it was tried with.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

# Makes `owner.name(...)` give a fixed answer: answer(owner, name=value, ...).
FixAnswers = Callable[..., None]


class Versions(NamedTuple):
    library: str
    oldest: tuple[int, int]
    tried: tuple[str, ...]

    def objection(self, version: Any) -> str | None:
        """A newer release is given its chance: what it breaks shows as an error of its own."""
        if tuple(map(int, re.findall(r"\d+", str(version))[:2])) >= self.oldest:
            return None
        return f"{self.library} {version} is too old (tried: {', '.join(self.tried)})"
