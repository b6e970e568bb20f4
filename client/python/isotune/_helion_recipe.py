"""What the caller and the workers both know of a Helion kernel and its configs."""

from __future__ import annotations

import dataclasses
from typing import Any

from ._internals import helion
from ._listing import Listing, literal


@dataclasses.dataclass
class Recipe:
    function: Any
    settings: Any
    default_code: str
    listed: Listing[Any] | None  # the kernel's own configs, in place of its space
    values: dict[str, list[Any]]  # of the space's parameters


def choose(recipe: Recipe, space: helion.FlatSpace, row: dict[str, Any]) -> Any:
    """The `helion.Config` for a config of the job, or None if the user's filter refuses it."""
    if recipe.listed:
        config = recipe.listed.find(row)
    else:
        exact = {
            name: next(value for value in values if literal(value) == row[name])
            for name, values in recipe.values.items()
        }
        config = space.config(exact)
    keep = recipe.settings.autotune_config_filter
    return keep(config) if keep else config


def default_code(bound: Any) -> str:
    """Stands for all that the binding knows, in the key and to show that two bindings agree."""
    try:
        return helion.generate(bound, bound.config_spec.default_config())
    except Exception as error:
        return type(error).__name__
