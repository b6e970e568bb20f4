"""The numbers of common/policy, which come in the setup message."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Sampling:
    """When to stop timing a config. common/policy/sampling.h describes the rules."""

    most: int
    limits: Sequence[tuple[float, float]]  # samples and seconds
    slow_samples: int
    slow_factor: float

    def is_enough(self, samples_ms: Sequence[float], spent_s: float, best_ms: float | None) -> bool:
        count = len(samples_ms)
        if any(count >= samples and spent_s > seconds for samples, seconds in self.limits):
            return True
        if best_ms and 0 < self.slow_samples <= count:
            if min(samples_ms) > self.slow_factor * best_ms:
                return True
        return count == self.most


@dataclass(frozen=True)
class Policy:
    # From comparison.h. A float type has an rtol, an atol's share of the magnitude, a least atol.
    tolerances: Mapping[str, tuple[float, float, float]]
    poison_byte: int
    other_poison_byte: int
    high_poison_byte: int
    low_poison_byte: int
    mask_size: float
    near_mask_size: float
    outlier_factor: float
    few_values: int
    # From sampling.h.
    sampling: Mapping[str, Sampling]  # by mode
    flush_bytes: int
    first_load_s: float
    each_load_s: float
    load_batch_s: float
    idle_bytes: int
    replay_tries: int
    replay_factor: float
    replay_margin_ms: float

    @classmethod
    def of(cls, members: Mapping[str, Any]) -> Policy:
        modes = {mode: Sampling(**rules) for mode, rules in members["sampling"].items()}
        return cls(**{**members, "sampling": modes})
