"""A library's list of configs, as the `configs` of a job and back."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Other = TypeVar("Other")

_LARGEST_EXACT = 1 << 53


class Listing(Generic[Item]):
    def __init__(self, settings: Sequence[Mapping[str, Any]], items: Sequence[Item]) -> None:
        """Each of `settings` tells its item apart, as far as JSON can."""
        names = list(dict.fromkeys(name for each in settings for name in each))
        self.rows = [{name: literal(each.get(name)) for name in names} for each in settings]
        self._items = items
        if not names or any(self.rows.index(row) != index for index, row in enumerate(self.rows)):
            self.rows = [{**row, "config_index": index} for index, row in enumerate(self.rows)]

    def find(self, row: Mapping[str, Any]) -> Item:
        return self._items[self.rows.index(dict(row))]

    def of(self, items: Sequence[Other]) -> Listing[Other]:
        """The same rows, for other items."""
        return Listing(self.rows, items)


def literal(value: Any) -> Any:
    """What JSON holds exactly. Anything else becomes text that is the same in every run."""
    if isinstance(value, (list, tuple)):
        return list(map(literal, value))
    if value is None or type(value) in (bool, str):
        return value
    if type(value) in (int, float) and math.isfinite(value) and abs(value) < _LARGEST_EXACT:
        return value
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
