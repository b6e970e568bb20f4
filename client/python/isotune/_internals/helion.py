"""Helion's private names."""

from __future__ import annotations

import copy
import importlib.metadata
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import helion
from helion._compiler.backend import Backend
from helion.autotuner.base_search import BaseAutotuner
from helion.autotuner.config_fragment import ListOf, PermutationFragment
from helion.runtime.settings import default_autotuner_fn

from . import Versions

VERSIONS = Versions("Helion", (1, 5), ("1.5.0",))
_MOST_VALUES = 128

Autotuner: Any = BaseAutotuner
own_autotuner = default_autotuner_fn


def replace_tuner(
    tune: Callable[[Any, Sequence[Any], list[Any], bool, Callable[[], Any]], Any],
) -> None:
    """`tune(bound, arguments, configs, force, own)` gets what Helion would search, with its list
    of configs if it has one. A kernel that names a tuner keeps it.
    """
    own = Backend.autotune

    def autotune(
        self: Any, bound: Any, args: Sequence[Any], *, force: bool = True, **options: Any
    ) -> Any:
        settings = bound.settings
        forced = force or settings.force_autotune
        listed = [] if forced else list(bound.configs)
        is_search = settings.autotune_effort != "none" and settings.autotuner_fn is own_autotuner

        def by_itself() -> Any:
            return own(self, bound, args, force=force, **options)

        if len(listed) == 1 or not (listed or is_search):
            return by_itself()
        if not listed:
            settings.check_autotuning_disabled()
        return tune(bound, args, listed, forced, by_itself)

    Backend.autotune = autotune


def version() -> str:
    return importlib.metadata.version("helion")


def objection(bound: Any) -> str | None:
    """Why workers cannot tune this kernel, if so."""
    settings = bound.settings
    if bound.env.backend_name != "triton":
        return f"its back end is {bound.env.backend_name}"
    if bound.env._is_distributed:
        return "it communicates with other ranks"
    own_ways = ("autotune_baseline_accuracy_check_fn", "autotune_benchmark_fn", "autotune_handoff")
    return next((f"it sets {name}" for name in own_ways if getattr(settings, name)), None)


def settings_to_send(bound: Any) -> Any:
    settings = copy.copy(bound.settings)
    settings.autotuner_fn = own_autotuner
    return settings


def bind(function: Any, settings: Any, arguments: Sequence[Any]) -> Any:
    return helion.Kernel(function, settings=settings).bind(tuple(arguments))


def users_key(bound: Any, arguments: Sequence[Any]) -> object:
    """What the kernel's `key=` function makes of a call."""
    return bound.kernel._key_fn and bound.kernel._key_fn(*arguments)


def generate(bound: Any, config: Any) -> str:
    return str(bound.to_triton_code(config, output_origin_lines=False))


def decorator(bound: Any, config: Any) -> str:
    return str(bound.format_kernel_decorator(config, bound.settings))


class FlatSpace:
    """Helion's space as named lists of values. A list that Helion tunes by item is taken apart."""

    def __init__(self, bound: Any) -> None:
        settings = bound.settings
        self._bound = bound
        self._generation = generation = bound.config_spec.create_config_generation(
            overrides=settings.autotune_config_overrides or None,
            advanced_controls_files=settings.autotune_search_acf or None,
        )
        self.values: dict[str, list[Any]] = {}
        self._places: dict[str, tuple[int, int | None]] = {}  # in the flat config, and in a list
        for key, (indices, is_sequence) in generation._key_to_flat_indices.items():
            for position, index in enumerate(indices):
                if index not in generation.overridden_flat_indices:
                    self._add(f"{key}_{position}" if is_sequence else key, index)

    def config(self, row: Mapping[str, Any]) -> Any:
        """Normalised, and with the overrides."""
        flat = copy.deepcopy(self._generation.default_flat())
        for name, (index, item) in self._places.items():
            if item is None:
                flat[index] = copy.deepcopy(row[name])
            else:
                flat[index][item] = row[name]
        return self._generation.unflatten(flat)

    def default(self) -> dict[str, Any]:
        return self._row(self._generation.flatten(self._bound.config_spec.default_config()))

    def seeds(self) -> list[dict[str, Any]]:
        """The user's, then the compiler's."""
        given = self._bound.settings.autotune_seed_configs or []
        given = [given] if isinstance(given, (helion.Config, dict)) else given
        configs = [helion.Config(**each) if isinstance(each, dict) else each for each in given]
        pairs = self._generation.user_seed_flat_config_pairs(configs)
        return [self._row(flat) for flat, _ in pairs + self._generation.seed_flat_config_pairs()]

    def tiles(self) -> Iterator[list[str]]:
        """For each large tensor inside the kernel, the parameters that make up its shape."""
        for limit in self._bound.config_spec.tensor_numel_constraints:
            names = [f"block_sizes_{index}" for index in limit.block_indices]
            if self.values.keys() >= set(names):
                yield names

    def _add(self, name: str, index: int) -> None:
        fragment = self._generation.flat_spec[index]
        if isinstance(fragment, ListOf):
            for item in range(fragment.length):
                self._places[f"{name}_{item}"] = (index, item)
                self.values[f"{name}_{item}"] = _values(fragment.inner)
        else:
            self._places[name] = (index, None)
            self.values[name] = _values(fragment)

    def _row(self, flat: list[Any]) -> dict[str, Any]:
        places = self._places.items()
        return {name: flat[at] if item is None else flat[at][item] for name, (at, item) in places}


def _values(fragment: Any) -> list[Any]:
    if isinstance(fragment, PermutationFragment):
        orders = itertools.permutations(range(fragment.length))
        return list(map(list, itertools.islice(orders, _MOST_VALUES)))
    values = fragment.search_values(1 << 16) or [fragment.default()]
    return list(values[:: -(-len(values) // _MOST_VALUES)])
