"""Default tolerances, the same as those of compiled kernels (common/job/default_tolerance.c)."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterable
from typing import Any

from isotune._arrays import is_tensor, type_name

from .job import Job

# By type: rtol, and atol as a share of the reference's magnitude.
_DEFAULTS = {
    "float128": (1e-10, 1e-10),
    "float64": (1e-10, 1e-10),
    "complex128": (1e-10, 1e-10),
    "float32": (2e-4, 2e-4),
    "complex64": (2e-4, 2e-4),
    "float16": (1e-2, 1e-2),
    "complex32": (1e-2, 1e-2),
    "bfloat16": (3e-2, 3e-2),
    "float8_e4m3fn": (0.13, 0.03),
    "float8_e4m3fnuz": (0.13, 0.03),
    "float8_e5m2": (0.26, 0.03),
    "float8_e5m2fnuz": (0.26, 0.03),
}
# A Python float is often what `.item()` made of a single-precision result.
NUMBER_TYPE = "float32"

Tolerance = tuple[float, float]


def is_inexact(kind: str) -> bool:
    return kind in _DEFAULTS


def tolerance(job: Job, kinds: Iterable[str], magnitude: float) -> Tolerance:
    """rtol and atol for the coarsest of the types, of which one must be inexact."""
    rtol, share = max(_DEFAULTS[kind] for kind in kinds if is_inexact(kind))
    if job.rtol is not None:
        rtol, share = job.rtol, min(share, job.rtol)
    return rtol, share * magnitude if job.atol is None else job.atol


class Survey:
    """The typical size of the values that are finite and not zero."""

    def __init__(self) -> None:
        self._count = self._zeros = 0
        self._squares = self._exponents = 0.0

    def add_numbers(self, values: Iterable[object]) -> Survey:
        for value in values:
            if not isinstance(value, (float, complex)):
                continue
            self._zeros += value == 0
            if value and cmath.isfinite(value):
                self._count += 1
                self._squares += abs(value) * abs(value)
                self._exponents += math.log2(abs(value))
        return self

    def add_array(self, values: Any, library: Any) -> None:
        if "complex" in type_name(values):
            values = abs(values)
        sizes = abs(values.double() if is_tensor(values) else values.astype("float64"))
        self._zeros += int((sizes == 0).sum())
        sizes = sizes[(sizes > 0) & (sizes < math.inf)]
        self._count += len(sizes)
        self._squares += float((sizes * sizes).sum())
        self._exponents += float(library.log2(sizes).sum())

    @property
    def magnitude(self) -> float:
        if not self._count:
            return 0.0
        # The geometric mean keeps a few huge values, such as masks, from excusing all the others.
        geometric_mean = math.pow(2, min(self._exponents / self._count, 1000))
        magnitude = min(math.sqrt(self._squares / self._count), 8 * geometric_mean)
        if self._count < min(16, self._zeros):  # nor may a few values excuse the zeros around them
            return magnitude * self._count / (self._count + self._zeros)
        return magnitude
