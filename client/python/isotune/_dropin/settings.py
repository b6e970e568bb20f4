"""What is declared about a kernel: in its decorator, and under [tool.isotune] in pyproject.toml."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import inspect
import math
import os
import re
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ..errors import BadJobError

_TOLERANCE = {"rtol", "atol", "mismatch"}
_BUDGET = {"candidates", "seconds", "patience"}
_TIMING = {"cache": ("cold", "warm"), "load": ("burst", "steady")}
_FOR_BOTH = {"tolerance", "deterministic", "budget", "timing", "wait"}
_FOR_ALL = {"strict", *_FOR_BOTH}
_FOR_ONE = {"scratch", "order", "checker", *_FOR_BOTH}
# What a kernel returns, or a part of that.
_RESULT = re.compile(r"result(\[.+\])?")


@dataclasses.dataclass
class Settings:
    scratch: list[str] = dataclasses.field(default_factory=list)
    tolerance: dict[str, float] = dataclasses.field(default_factory=dict)
    tolerances: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)  # by output
    orders: dict[str, str] = dataclasses.field(default_factory=dict)  # by output
    deterministic: bool = False
    checker: Callable[..., object] | None = None
    budget: dict[str, Any] = dataclasses.field(default_factory=dict)
    timing: dict[str, str] = dataclasses.field(default_factory=dict)
    wait: float = 0

    def by_output(self) -> dict[str, dict[str, float]]:
        """In the workers' terms."""
        rules = {name: dict(members) for name, members in self.tolerances.items()}
        for name in (name for name, order in self.orders.items() if order == "any"):
            rules.setdefault(name, {})["any_order"] = True
        return rules

    def add(self, table: Mapping[str, Any], place: str, arguments: Collection[str]) -> None:
        """`place` is where a message says that the table is."""
        _require_keys(table, _FOR_ONE, place)
        scratch = table.get("scratch", [])
        if not isinstance(scratch, (list, tuple, set)) or not all(type(x) is str for x in scratch):
            raise BadJobError(f"{place}: scratch: must be a list of argument names")
        _require_keys(dict.fromkeys(scratch), arguments, f"{place}: scratch")
        self.scratch = sorted({*self.scratch, *scratch})
        tolerance = table.get("tolerance", {})
        _require_outputs(tolerance, {*_TOLERANCE, *arguments}, f"{place}: tolerance")
        for name, value in tolerance.items():
            if name in _TOLERANCE and not isinstance(value, Mapping):
                self.tolerance.update(_bounds({name: value}, f"{place}: tolerance"))
            else:
                self.tolerances[name] = _bounds(value, f"{place}: tolerance.{name}")
        orders = table.get("order", {})
        _require_outputs(orders, arguments, f"{place}: order")
        for name, order in orders.items():
            if order not in ("same", "any"):
                raise BadJobError(f'{place}: order.{name}: must be "same" or "any"')
        self.orders.update(orders)
        self.deterministic = table.get("deterministic", self.deterministic)
        if not isinstance(self.deterministic, bool):
            raise BadJobError(f"{place}: deterministic: must be true or false")
        if "checker" in table:
            self.checker = _function(table["checker"], f"{place}: checker")
        budget = table.get("budget", {})
        _require_keys(budget, _BUDGET, f"{place}: budget")
        for name, value in budget.items():
            is_count = type(value) is int or (name == "seconds" and type(value) is float)
            if not (is_count and 0 < value < math.inf) and (name, value) != ("candidates", "all"):
                raise BadJobError(f"{place}: budget.{name}: must be a number above 0")
        self.budget.update(budget)
        timing = table.get("timing", {})
        _require_keys(timing, _TIMING, f"{place}: timing")
        for name, value in timing.items():
            if value not in _TIMING[name]:
                choices = '" or "'.join(_TIMING[name])
                raise BadJobError(f'{place}: timing.{name}: must be "{choices}"')
        self.timing.update(timing)
        self.wait = table.get("wait", self.wait)
        if type(self.wait) not in (int, float) or not 0 <= self.wait < math.inf:
            raise BadJobError(f"{place}: wait: must be a number of seconds, from 0")


def settings_for(function: Any, arguments: Collection[str], own: Mapping[str, Any]) -> Settings:
    """The file's for all kernels, the decorator's, then the file's for this kernel."""
    path, tables = _read()
    settings = Settings()
    common = {key: tables[key] for key in _FOR_BOTH & tables.keys()}
    settings.add(common, f"{path}: [tool.isotune]", ())
    settings.add(own, function.__name__, arguments)
    for name in (function.__name__, f"{function.__module__}.{function.__name__}"):
        if name not in _FOR_ALL and isinstance(tables.get(name), dict):
            settings.add(tables[name], f"{path}: [tool.isotune.{name}]", arguments)
    return settings


def switch(variable: str) -> bool | None:
    """None if the variable is not set."""
    chosen = os.environ.get(variable)
    return chosen.lower() not in ("0", "false", "no", "off") if chosen else None


def is_strict() -> bool:
    chosen = switch("ISOTUNE_STRICT")
    return bool(_read()[1].get("strict")) if chosen is None else chosen


def is_tuning() -> bool:
    return switch("ISOTUNE_TUNE") is not False


def record_folder() -> Path | None:
    """Asked as libraries are imported, which is too early to settle on a file or to refuse one."""
    if (chosen := switch("ISOTUNE_RECORD")) is not None:
        return Path(os.environ["ISOTUNE_RECORD"]).absolute() if chosen else None
    try:
        path, tables = _find()
    except (BadJobError, OSError):
        return None
    folder = tables.get("record")
    return path.parent / folder if path and isinstance(folder, str) else None


def _find() -> tuple[Path | None, dict[str, Any]]:
    """The nearest pyproject.toml that has the table: above the script, or the current folder."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    script = getattr(sys.modules.get("__main__"), "__file__", None)
    starts = [*([Path(script).resolve().parent] if script else []), Path.cwd()]
    for path in (
        folder / "pyproject.toml" for start in starts for folder in (start, *start.parents)
    ):
        content = path.read_bytes() if os.access(path, os.R_OK) else b""
        if b"isotune" not in content.replace(b"\0", b""):
            continue  # What is wrong with another project's file is no concern of ours.
        try:
            tools = tomllib.loads(content.decode("utf-8-sig")).get("tool")
        except ValueError as error:
            raise BadJobError(f"{path}: not TOML in UTF-8: {error}") from None
        if isinstance(tools, dict) and (tables := tools.get("isotune")) is not None:
            _check_tables(tables, f"{path}: [tool.isotune]")
            return path, tables
    return None, {}


_read = functools.cache(_find)


def _check_tables(tables: Any, place: str) -> None:
    kernels = (
        {name for name in tables if isinstance(tables[name], dict)} if type(tables) is dict else ()
    )
    _require_keys(tables, {*_FOR_ALL, "record", *kernels}, place, {*_FOR_ALL, "record"})
    if not isinstance(tables.get("strict", False), bool):
        raise BadJobError(f"{place}: strict: must be true or false")
    if "record" in tables.keys() - kernels and not (
        isinstance(tables["record"], str) and tables["record"]
    ):
        raise BadJobError(f"{place}: record: must name a folder")
    for name in set(kernels) - _FOR_ALL:
        _require_keys(tables[name], _FOR_ONE, f"{place[:-1]}.{name}]")


def _bounds(table: Any, place: str) -> dict[str, float]:
    _require_keys(table, _TOLERANCE, place)
    for name, value in table.items():
        if type(value) is bool or not isinstance(value, (int, float)) or not 0 <= value < math.inf:
            raise BadJobError(f"{place}.{name}: must be a number from 0")
    if table.get("mismatch", 0) >= 1:
        raise BadJobError(f"{place}.mismatch: is a share of the elements, and must be less than 1")
    return {name: float(value) for name, value in table.items()}


def _function(named: Any, place: str) -> Callable[..., object]:
    found = named
    if isinstance(named, str) and ":" in named:
        module, _, name = named.partition(":")
        try:
            found = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError, ValueError) as error:
            raise BadJobError(f"{place}: cannot find {named}: {error}") from None
    if not inspect.isfunction(found):
        raise BadJobError(f'{place}: must be a function, or name one as "module:function"')
    return found


def _require_outputs(table: Any, known: Collection[str], place: str) -> None:
    names = table if isinstance(table, Mapping) else ()
    returned = {name for name in names if _RESULT.fullmatch(str(name))}
    _require_keys(table, {*known, *returned}, place, known)


def _require_keys(
    table: Any, known: Collection[str], place: str, shown: Collection[str] = ()
) -> None:
    expected = ", ".join(sorted(shown or known))
    if not isinstance(table, Mapping):
        raise BadJobError(f"{place}: must be a table, with keys among: {expected}")
    for key in table:
        if key not in known:
            raise BadJobError(f"{place}: unknown name {key!r}; there are: {expected}")
