"""A call's arguments as the constants of a problem.

Facts are gathered on every call, and so cheaply. They become constants once for each problem.
"""

from __future__ import annotations

import json
import keyword
import re
from collections.abc import Mapping
from typing import Any

from .._listing import literal

_RESERVED = ("defined", "ISOTUNE_TUNING")
_LONGEST_NAME = 120
_PLAIN = (bool, int, float, str)


def add_facts(facts: dict[str, Any], name: str, value: Any, *, sizes: bool, numbers: bool) -> None:
    """A tensor always gives its type. Sizes and numbers count only if they are asked for."""
    if value is None:
        return
    if type(value) in _PLAIN:
        if numbers or type(value) in (bool, str):
            _put(facts, name, value)
    elif isinstance(value, (list, tuple, dict)):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            add_facts(facts, f"{name}_{part}", item, sizes=sizes, numbers=numbers)
    elif hasattr(value, "data_ptr"):
        for axis, size in enumerate(getattr(value, "shape", ()) if sizes else ()):
            _put(facts, f"{name}_{axis}", size)
        _put(facts, f"{name}_dtype", _word(value.dtype))
    elif type(value).__name__ == "TensorDescriptor":
        add_facts(facts, name, value.base, sizes=sizes, numbers=numbers)
    elif hasattr(value, "dtype") and hasattr(value, "tolist"):  # NumPy's numbers
        add_facts(facts, name, value.tolist(), sizes=sizes, numbers=numbers)
    elif numbers or type(value).__name__ == "dtype":
        _put(facts, name, _word(value))


def constants(facts: Mapping[str, Any]) -> dict[str, Any]:
    """With names and values that a job reads back as they were."""
    problem: dict[str, Any] = {}
    for name, value in facts.items():
        valid = re.sub(r"\W", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
        _put(problem, f"{valid}_" if valid in _RESERVED else valid, literal(value))
    for name, value in problem.items():
        # In a job any other text could be taken for an expression.
        is_word = type(value) is str and re.fullmatch(r"[A-Za-z_]\w*", value, re.ASCII)
        if type(value) is str and (not is_word or value in problem or _is_keyword(value)):
            problem[name] = json.dumps(re.sub(r"[\0-\x1f]", " ", value), ensure_ascii=False)
    return problem


def _is_keyword(word: str) -> bool:
    return keyword.iskeyword(word) or word in ("true", "false", "null")


def _put(facts: dict[str, Any], name: str, value: Any) -> None:
    while name in facts:
        name += "_"
    facts[name] = value


def _word(value: Any) -> Any:
    """The same in every process."""
    if type(value).__name__ == "dtype":
        return str(value).removeprefix("torch.")
    if hasattr(value, "value"):  # a constexpr, or the member of an enum
        return value.value if type(value.value) in _PLAIN else _word(value.value)
    named = getattr(value, "fn", value)
    return getattr(named, "__name__", None) or str(literal(value))
