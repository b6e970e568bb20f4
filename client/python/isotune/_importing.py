"""Acts when a module is imported, without importing it."""

from __future__ import annotations

import importlib.abc
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def when_imported(
    name: str, after: Callable[[Any], object], before: Callable[[], object] = lambda: None
) -> None:
    """Calls `before` as the import begins and `after` with the module; at once if it is there."""
    if name in sys.modules:
        before()
        after(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watch(name, before, after))


class _Watch(importlib.abc.MetaPathFinder):
    def __init__(
        self, name: str, before: Callable[[], object], after: Callable[[Any], object]
    ) -> None:
        self._name, self._before, self._after = name, before, after
        self._searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._execute)  # type: ignore[assignment]
        return spec

    def _execute(self, loader: Any, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = loader
        self._before()
        loader.exec_module(module)
        sys.meta_path.remove(self)
        self._after(module)


class _Loader:
    """Stands in for `loader` until the module is executed."""

    def __init__(self, loader: Any, execute: Callable[[Any, ModuleType], None]) -> None:
        self._loader, self._execute = loader, execute

    def exec_module(self, module: ModuleType) -> None:
        self._execute(self._loader, module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)
