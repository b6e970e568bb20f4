"""Helion's private names that show each call of a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import helion
import torch
from helion.language import constexpr


def watch(on_call: Callable[[Any, Sequence[Any], Mapping[str, Any]], None]) -> None:
    """`on_call(kernel, args, kwargs)` comes before each call that torch.compile does not trace."""
    own = helion.Kernel.__call__

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling():
            on_call(self, args, kwargs)
        return own(self, *args, **kwargs)

    helion.Kernel.__call__ = call


def arguments_of(
    kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Iterator[tuple[str, Any, bool]]:
    """Each one's name and value, and whether it is a constexpr."""
    parameters = kernel.signature.parameters
    if kwargs or len(args) < len(parameters):
        args = kernel.normalize_args(*args, **kwargs)
    for (name, parameter), value in zip(parameters.items(), args):
        if isinstance(value, constexpr):
            yield name, value.value, True
        else:
            yield name, value, "constexpr" in str(parameter.annotation).lower()
