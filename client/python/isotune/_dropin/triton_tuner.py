"""Triton's Autotuner, with the search for a new key left to isotune."""

from __future__ import annotations

import functools
import inspect
import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
import triton

from .._capture import CannotSend
from .._internals import triton as internals
from .._internals.torch import count_writes
from .._listing import Listing, literal
from .._pickling import fingerprint
from .._triton_recipe import Launch, Recipe, shape_descriptors
from . import autotune, report
from .problems import add_facts
from .recording import recorder
from .session import TRITON_SOURCE
from .settings import Settings, is_tuning, settings_for
from .tuning import POINTER_ALIGNMENT, Call, find_winner

_type_name = functools.cache(str)


def _run_tuned(self: Any, *args: Any, **kwargs: Any) -> Any:
    """Keys are Triton's own, with one more item if a tensor is not aligned."""
    config = self.configs[0]
    if len(self.configs) > 1:
        given = dict(zip(self.arg_names, args), **kwargs)
        items = [given[name] for name in self.keys if name in given]
        addresses = 0
        for value in given.values():
            if type(value) is torch.Tensor:
                items.append(_type_name(value.dtype))
                addresses |= value.data_ptr()
            elif type(value) is not int and hasattr(value, "dtype"):
                items.append(str(value.dtype))
                addresses |= _misalignment(value)
        if addresses % POINTER_ALIGNMENT:
            items.append(tuple(name for name in given if _misalignment(given[name])))
        key = tuple(items)
        config = self.cache.get(key)
        if config is None:
            try:
                config = self.cache[key] = _tune(self, args, kwargs)
            except CannotSend as cause:
                report.fall_back(self.base_fn.__name__, str(cause))
            if config is None:
                launched = internals.own_run(self, *args, **kwargs)
                self.cache[key] = self.best_config
                return launched
    self.best_config = config
    options = config.all_kwargs()
    if config.pre_hook is not None:
        config.pre_hook({**dict(zip(self.arg_names, args)), **kwargs, **options})
    return self.fn.run(*args, **kwargs, **options)


def _choose_run() -> Callable[..., Any]:
    """Once, so that no call pays for asking."""
    launch = _run_tuned if is_tuning() else internals.own_run
    if not (recording := recorder()):
        return launch

    def run_recorded(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not kwargs.get("warmup"):
            recording.count(self.base_fn, _facts(self, args, kwargs))
        return launch(self, *args, **kwargs)

    return run_recorded


def _facts(tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    if not hasattr(tuner, "recorded"):
        tuned = {name for config in tuner.configs for name in config.kwargs}
        defaults = {
            name: value for name, value in _defaults(tuner.base_fn).items() if name not in tuned
        }
        kernel = tuner.fn
        while kernel.fn is not tuner.base_fn:
            kernel = kernel.fn
        tuner.recorded = defaults, internals.constant_names(kernel) | set(tuner.keys)
    defaults, keyed = tuner.recorded
    given = {**defaults, **dict(zip(tuner.arg_names, args)), **kwargs}
    facts: dict[str, Any] = {}
    for name in tuner.arg_names:
        add_facts(facts, name, given.get(name), sizes=name in keyed, numbers=name in keyed)
    return facts


def _defaults(function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


run = _choose_run()


class Autotuner(internals.Autotuner):  # type: ignore[misc, name-defined]
    run = run


def install() -> None:
    internals.replace_tuner(run, autotune)


def decorate(declared: Mapping[str, Any], function: Any, **options: Any) -> Autotuner:
    tuner = Autotuner(function, function.arg_names, **options)
    Settings().add(declared, tuner.base_fn.__name__, function.arg_names)  # refuses a slip at once
    tuner.declared = declared
    return tuner


def _misalignment(value: Any) -> int:
    return int(value.data_ptr() % POINTER_ALIGNMENT) if isinstance(value, torch.Tensor) else 0


def _tune(tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if objection := internals.VERSIONS.objection(triton.__version__):
        raise CannotSend(objection)
    began = time.time()
    tuner.nargs = dict(zip(tuner.arg_names, args))
    given = {**tuner.nargs, **kwargs}
    configs = list(tuner.prune_configs(kwargs))
    tuner.nargs = None
    if conflicts := kwargs.keys() & {name for config in configs for name in config.kwargs}:
        raise ValueError(f"Conflicting meta-parameters, both passed and tuned: {sorted(conflicts)}")
    winner, tuner.configs_timings = configs[0], {}
    if len(configs) > 1:
        listing = Listing([config.all_kwargs() for config in configs], configs)
        results = find_winner(_call(tuner, given, configs, listing))
        winner = listing.find(results["best"]["config"])
        tuner.configs_timings = _timings(listing, results["candidates"])
    tuner.bench_time = time.time() - began
    # Triton does this much to the caller's arguments after it has tuned.
    tuner.pre_hook({**given, **winner.all_kwargs()}, reset_only=True)
    if internals.prints_tuning():
        print(f"Triton autotuning for function {tuner.base_fn.__name__} by isotune: {winner}")
    return winner


def _call(tuner: Any, given: dict[str, Any], configs: list[Any], listing: Listing[Any]) -> Call:
    kernel, heuristics = internals.unwrap(tuner.fn)
    if not internals.is_kernel(kernel):
        raise CannotSend(f"it is wrapped in a {type(kernel).__name__}")
    if given.get("warmup"):
        raise CannotSend("it is being warmed up, not launched")
    arguments = {name: given[name] for name in given if name not in ("grid", "warmup")}
    constants = internals.constant_names(kernel) | (arguments.keys() - set(tuner.arg_names))
    keyed = sorted((constants | set(tuner.keys)) & arguments.keys())
    hooks = (
        tuner.pre_hook if tuner.user_defined_pre_hook else None,
        tuner.post_hook if tuner.user_defined_post_hook else None,
    )
    rules = [rule for _, rule in heuristics]

    def recipe() -> Recipe:
        writes = count_writes(arguments.values())
        launches = [_launch(kernel, heuristics, given, config) for config in configs]
        if count_writes(arguments.values()) != writes:
            raise CannotSend("its grid or a heuristic writes to an argument")
        zeroed = [] if hooks[0] else tuner.reset_to_zero
        folder = os.path.abspath(internals.cache_folder())
        return Recipe(kernel, fingerprint(kernel), listing.of(launches), zeroed, *hooks, folder)

    return Call(
        tuner.base_fn,
        arguments,
        TRITON_SOURCE,
        job={"configs": listing.rows, "budget": {"candidates": "all"}},
        key={
            "code": fingerprint(kernel, *rules, *hooks, *(config.pre_hook for config in configs)),
            "values": {name: _in_key(given[name]) for name in keyed},
        },
        settings=settings_for(tuner.base_fn, tuner.arg_names, getattr(tuner, "declared", {})),
        recipe=recipe,
        details=[given["grid"] if callable(given["grid"]) else repr(given["grid"])],
        accumulators={*tuner.reset_to_zero, *tuner.restore_value},
    )


def _in_key(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_in_key, value))
    if internals.is_kernel(value):
        return fingerprint(value)
    return list(value.shape) if isinstance(value, torch.Tensor) else literal(value)


def _launch(kernel: Any, heuristics: list[Any], given: dict[str, Any], config: Any) -> Launch:
    """Heuristics and grids are worked out here, since they may close over anything."""
    options = config.all_kwargs()
    values = {**given, **options}
    shape_descriptors(values, config.pre_hook)
    for name, rule in heuristics:
        options[name] = values[name] = rule(values)
    grid = given["grid"]
    if callable(grid):
        grid = grid({**_defaults(kernel.fn), **values})
    return Launch(options, tuple(map(int, grid)), config.pre_hook)


def _timings(listing: Listing[Any], candidates: list[Any]) -> dict[Any, list[float]]:
    """As Triton has them: the median, and the 20th and 80th percentiles, in milliseconds."""
    timings = {}
    for candidate in candidates:
        samples = [math.inf]
        if candidate["outcome"] == "ok":
            samples = sorted(candidate.get("samples_ms") or [candidate.get("time_ms", math.inf)])
        picks = [samples[int(len(samples) * share)] for share in (0.5, 0.2, 0.8)]
        timings[listing.find(candidate["config"])] = picks
    return timings
