"""From an answer to what a kernel launch takes."""

from __future__ import annotations

import copy
import importlib
import inspect
from collections.abc import Mapping
from typing import Any

from .errors import NotStoredError


def kwargs(winner: Mapping[str, Any]) -> dict[str, Any]:
    """The config as keyword arguments. `winner` is an answer, its `best`, or a config."""
    # A parameter's value is never an object, so these cannot be mistaken for parameters.
    if isinstance(winner.get("best"), Mapping):
        winner = winner["best"]
    if isinstance(winner.get("config"), Mapping):
        winner = winner["config"]
    elif isinstance(winner.get("counts"), Mapping) or winner.get("detached") is True:
        raise NotStoredError(f"job {winner.get('name')} has no winner yet")
    return copy.deepcopy(dict(winner))


def triton_config(winner: Mapping[str, Any], **options: Any) -> Any:
    """A `triton.Config`, with `num_warps` and its like set as options and not as constants."""
    config_class = importlib.import_module("triton").Config
    constants = kwargs(winner)
    names = set(inspect.signature(config_class).parameters) - {"kwargs"}
    chosen = {name: constants.pop(name) for name in names if name in constants}
    return config_class(constants, **{**chosen, **options})
