"""A Helion autotuner that takes its space from Helion and leaves the search to isotune."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .._capture import CannotSend
from .._helion_recipe import Recipe, choose, default_code
from .._internals import helion, helion_calls
from .._listing import Listing, literal
from .._pickling import fingerprint
from . import helion_autotuner, report
from .problems import add_facts
from .recording import recorder
from .session import HELION_SOURCE
from .settings import is_tuning, settings_for
from .tuning import Call, find_winner

# By effort: the most configs, and for each parameter how many in a row may bring no gain.
_EFFORTS = {"quick": (150, 1), "full": (1500, 5)}
_LEAST_PARAMETERS = 15
# Past this, a thread's share of a tile spills far out of its registers and compiles for minutes.
_ELEMENTS_PER_WARP = 32 * 256
_HELIONS_TOLERANCE = 1e-2


class Tuner(helion.Autotuner):  # type: ignore[misc]
    def __init__(self, bound: Any, args: Sequence[Any], options: Mapping[str, Any]) -> None:
        self._bound, self._args, self._options = bound, args, options

    def autotune(self, *, skip_cache: bool = False) -> Any:
        def by_itself() -> Any:
            tuner = helion.own_autotuner(self._bound, self._args, **self._options)
            return tuner.autotune(skip_cache=skip_cache)

        # Without `install()`, this is the first that isotune hears of the call under way.
        if _Calls.watch():
            _Calls.count(self._bound.kernel, self._args, {})
        return _tune(self._bound, self._args, [], skip_cache, by_itself)


class _Calls:
    """Helion asks its tuner only about new calls, so recording has to watch them all."""

    recording = recorder()
    is_watching = False
    counts_every_kernel = False

    @classmethod
    def watch(cls) -> bool:
        """True if that begins now."""
        begins = cls.recording is not None and not cls.is_watching
        if begins:
            cls.is_watching = True
            helion_calls.watch(cls.count)
        return begins

    @classmethod
    def count(cls, kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        is_ours = cls.counts_every_kernel or kernel.settings.autotuner_fn is helion_autotuner
        if not cls.recording or not is_ours:
            return
        facts: dict[str, Any] = {}
        for name, value, is_constant in helion_calls.arguments_of(kernel, args, kwargs):
            add_facts(facts, name, value, sizes=True, numbers=is_constant)
        cls.recording.count(kernel.fn, facts)


def install() -> None:
    helion.replace_tuner(_tune)
    _Calls.counts_every_kernel = True
    _Calls.watch()


def _tune(
    bound: Any, args: Sequence[Any], listed: list[Any], force: bool, by_itself: Callable[[], Any]
) -> Any:
    if not is_tuning():
        return by_itself()
    try:
        config = _find_config(bound, args, listed, force)
    except CannotSend as cause:
        report.fall_back(bound.kernel.name, str(cause))
    else:
        line = helion.decorator(bound, config)
        report.say(f"{bound.kernel.name}: to keep this config without tuning, write\n    {line}")
        return config
    return by_itself()


def _find_config(bound: Any, args: Sequence[Any], listed: list[Any], force: bool) -> Any:
    if objection := helion.VERSIONS.objection(helion.version()) or helion.objection(bound):
        raise CannotSend(objection)
    function, settings = bound.kernel.fn, bound.settings
    arguments = dict(zip(bound.kernel.signature.parameters, args))
    space = helion.FlatSpace(bound)
    listing = Listing([config.config for config in listed], listed) if listed else None
    job: dict[str, Any] = (
        {"configs": listing.rows, "budget": {"candidates": "all"}}
        if listing
        else _search(space, settings)
    )
    job.update(_checking(settings), timeouts={"compile_seconds": settings.autotune_compile_timeout})
    # As a job's default it would be a chosen reference, which the other configs cannot outvote.
    if "reference" not in job:
        job.pop("default", None)
    if settings.autotune_budget_seconds:
        job["budget"]["seconds"] = settings.autotune_budget_seconds
    code = default_code(bound)
    recipe = Recipe(function, helion.settings_to_send(bound), code, listing, space.values)
    functions = (function, settings.autotune_baseline_fn, settings.autotune_config_filter)
    key = {
        "code": fingerprint(code, *functions),
        "layouts": list(map(_layout, args)) if settings.static_shapes else None,
        "key": literal(helion.users_key(bound, args)),
        "overrides": literal(sorted(settings.autotune_config_overrides.items())),
    }
    declared = settings_for(function, arguments, {})
    call = Call(function, arguments, HELION_SOURCE, job, key, declared, lambda: recipe, force=force)
    return choose(recipe, space, find_winner(call)["best"]["config"])


def _search(space: helion.FlatSpace, settings: Any) -> dict[str, Any]:
    most, patience = _EFFORTS.get(settings.autotune_effort, _EFFORTS["full"])
    firsts = [space.default(), *space.seeds()]
    tiles = {
        tuple(names)
        for names in space.tiles()
        if "num_warps" in space.values and all(_fits(row, names) for row in firsts)
    }
    for name, values in space.values.items():
        for row in firsts:
            if row[name] not in values:
                values.append(row[name])
        if all(type(value) is int for value in values):
            values.sort()
    rows = [{name: literal(value) for name, value in row.items()} for row in firsts]
    return {
        "parameters": {name: literal(values) for name, values in space.values.items()},
        "constraints": [
            f"{' * '.join(names)} <= {_ELEMENTS_PER_WARP} * num_warps" for names in sorted(tiles)
        ],
        "default": rows[0],
        "configs": rows,
        "search": {"seed": settings.autotune_random_seed % (1 << 32)},
        "budget": {
            "candidates": most,
            "patience": patience * max(len(space.values), _LEAST_PARAMETERS),
        },
    }


def _fits(row: Mapping[str, Any], tile: Sequence[str]) -> bool:
    return bool(math.prod(row[name] for name in tile) <= _ELEMENTS_PER_WARP * row["num_warps"])


def _checking(settings: Any) -> dict[str, Any]:
    """Whoever sets a baseline or half a tolerance counts on Helion's defaults for the rest."""
    if not settings.autotune_accuracy_check:
        return {"reference": "none"}
    given = {"rtol": settings.autotune_baseline_rtol, "atol": settings.autotune_baseline_atol}
    job: dict[str, Any] = {"reference": {"kernel": "make"}} if settings.autotune_baseline_fn else {}
    if job or any(value is not None for value in given.values()):
        job["tolerance"] = {
            name: _HELIONS_TOLERANCE if value is None else value for name, value in given.items()
        }
    return job


def _layout(value: Any) -> Any:
    return [list(value.shape), list(value.stride())] if isinstance(value, torch.Tensor) else None
