"""From an answer to what a kernel launch takes."""

from __future__ import annotations

import copy
import importlib
import inspect
from collections.abc import Mapping
from typing import Any

from .errors import NotStoredError


def kwargs(winner: Mapping[str, Any], problem: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The config as keyword arguments. `winner` is an answer, its `best`, or a config.

    In a workload's answer, `problem` has enough constants to tell which config is meant.
    """
    entries = winner.get("workload")
    if isinstance(entries, list) and entries and isinstance(entries[0], Mapping):
        winner = _entry_for(winner, problem or {})
    elif problem and not _has_constants(winner, problem):
        raise NotStoredError(f"this is no answer for the problem {dict(problem)}")
    # A parameter's value is never an object, so these cannot be mistaken for parameters.
    if isinstance(winner.get("best"), Mapping):
        winner = winner["best"]
    if isinstance(winner.get("config"), Mapping):
        winner = winner["config"]
    elif isinstance(winner.get("counts"), Mapping) or winner.get("detached") is True:
        raise NotStoredError(f"job {winner.get('name')} has no winner yet")
    return copy.deepcopy(dict(winner))


def _has_constants(entry: Mapping[str, Any], problem: Mapping[str, Any]) -> bool:
    own = entry.get("problem", {})
    return all(name in own and own[name] == value for name, value in problem.items())


def _entry_for(answer: Mapping[str, Any], problem: Mapping[str, Any]) -> Mapping[str, Any]:
    name = answer.get("name")
    entries: list[Mapping[str, Any]] = [
        entry for entry in answer["workload"] if _has_constants(entry, problem)
    ]
    if not entries or any("config" not in entry for entry in entries):
        raise NotStoredError(f"the workload of {name} has no config for {dict(problem)}")
    if any(entry["config"] != entries[0]["config"] for entry in entries):
        raise ValueError(
            f"several configs serve {name}; name one problem, as in "
            f"kwargs(answer, {entries[0]['problem']})"
        )
    return entries[0]


def triton_config(winner: Mapping[str, Any], **options: Any) -> Any:
    """A `triton.Config`, with `num_warps` and its like set as options and not as constants."""
    config_class = importlib.import_module("triton").Config
    constants = kwargs(winner)
    names = set(inspect.signature(config_class).parameters) - {"kwargs"}
    chosen = {name: constants.pop(name) for name in names if name in constants}
    return config_class(constants, **{**chosen, **options})
