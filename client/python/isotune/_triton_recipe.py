"""What the caller and the workers both know of a Triton kernel's launches."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

from ._internals.triton import map_argument
from ._listing import Listing


@dataclasses.dataclass
class Launch:
    """What one config makes of the call. The caller has worked out its heuristics and its grid."""

    options: dict[str, Any]
    grid: tuple[int, ...]
    pre_hook: Callable[[dict[str, Any]], object] | None


@dataclasses.dataclass
class Recipe:
    kernel: Any
    fingerprint: str
    launches: Listing[Launch]
    reset_to_zero: list[str]
    pre_hook: Callable[..., object] | None
    post_hook: Callable[..., object] | None
    cache_folder: str


def shape_descriptors(values: dict[str, Any], pre_hook: Callable[..., object] | None) -> None:
    """Lets a config's hook set the block shapes of copies of the descriptors, and touch no data."""
    descriptors = [name for name, value in values.items() if hasattr(value, "block_shape")]
    if not descriptors or not pre_hook:
        return

    def empty(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")

    stand_ins = {name: map_argument(value, empty) for name, value in values.items()}
    pre_hook(stand_ins)
    for name in descriptors:
        values[name] = map_argument(values[name], lambda base: base)
        vars(values[name]).update({**vars(stand_ins[name]), "base": values[name].base})
