"""The formulas of common/policy/comparison.h, for Python's numbers and for whole arrays.

tests/fixtures/comparisons.txt holds the two files to the same answers. Arrays are flat, NumPy's or
torch's, and stay on their device.
"""

from __future__ import annotations

import dataclasses
import math
import struct
import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from isotune._arrays import is_tensor, type_name

from .policy import Policy

# The float type of a compiled job whose default tolerance each of these has.
_COUNTS_AS = {
    **dict.fromkeys(["float128", "float64", "complex128"], "f64"),
    **dict.fromkeys(["float32", "complex64"], "f32"),
    **dict.fromkeys(["float16", "complex32"], "f16"),
    "bfloat16": "bf16",
    **dict.fromkeys(["float8_e4m3fn", "float8_e4m3fnuz"], "f8e4m3"),
    **dict.fromkeys(["float8_e5m2", "float8_e5m2fnuz"], "f8e5m2"),
}
_NUMBERS = (int, float, complex)


class Tolerance(NamedTuple):
    rtol: float
    atol: float


def tolerance_for(
    policy: Policy, kinds: Iterable[str], magnitude: float, given: Mapping[str, float]
) -> Tolerance:
    """For the coarsest of the types, of which one must be inexact."""
    defaults = max(policy.tolerances[_COUNTS_AS[kind]] for kind in kinds if is_inexact(kind))
    return _resolve(*defaults, magnitude, given)


def tolerance_for_numbers(
    policy: Policy, expected: Iterable[object], given: Mapping[str, float]
) -> Tolerance:
    """A Python float is often what `.item()` made of an f32, but it has the range of an f64."""
    survey = Survey()
    survey.add_numbers(policy, expected)
    rtol, share, _ = policy.tolerances["f32"]
    return _resolve(rtol, share, policy.tolerances["f64"][2], survey.magnitude(policy), given)


def _resolve(
    rtol: float, share: float, least_atol: float, magnitude: float, given: Mapping[str, float]
) -> Tolerance:
    share = min(share, given.get("rtol", share))
    atol = max(share * magnitude, least_atol) if magnitude else 0.0
    return Tolerance(given.get("rtol", rtol), given.get("atol", atol))


def is_inexact(kind: str) -> bool:
    return kind in _COUNTS_AS


def has_inexact_type(value: Any) -> bool:
    return hasattr(value, "dtype") and is_inexact(type_name(value))


def needed_atol(got: Any, expected: Any, rtol: float) -> float:
    """The least atol at which one plain value passes, which is infinite if there is none."""
    if not isinstance(got, _NUMBERS) or not isinstance(expected, _NUMBERS):
        return 0 if type(got) is type(expected) and got == expected else math.inf
    if got == expected or (got != got and expected != expected):
        return 0
    if isinstance(expected, bool):
        return math.inf
    try:
        excess = abs(got - expected) - (0 if isinstance(expected, int) else rtol * abs(expected))
        return max(float(excess), 0) if math.isfinite(excess) else math.inf
    except OverflowError:
        return math.inf


def needed_atols(got: Any, expected: Any, rtol: float) -> Any:
    """The same for arrays, as doubles. It takes more passes over them than `plainly_close`."""
    library = sys.modules["torch" if is_tensor(got) else "numpy"]
    kinds = (type_name(got), type_name(expected))
    if all("int" in kind for kind in kinds):
        return _distances(got, expected)
    got, expected = (_as_inexact(values) for values in (got, expected))
    needs = abs(got - expected) - rtol * abs(expected)
    needs = library.where((needs == needs) & (kinds[1] != "bool"), needs, math.inf)
    needs[(needs < 0) | (got == expected) | ((got != got) & (expected != expected))] = 0
    return needs


def _as_inexact(values: Any) -> Any:
    return widened(values) if has_inexact_type(values) else _converted(values, "float64")


def _converted(values: Any, kind: str) -> Any:
    if is_tensor(values):
        return values.to(getattr(sys.modules["torch"], kind))
    return values.astype(kind)


def _distances(got: Any, expected: Any) -> Any:
    """Between integers. Doubles are exact for the halves of a 64-bit one, and not for the whole."""
    halves = []
    for values in (got, expected):
        whole = _converted(values, "int64")
        high = (whole >> 32) & 0xFFFFFFFF if type_name(values) == "uint64" else whole >> 32
        halves.append((_converted(high, "float64"), _converted(whole & 0xFFFFFFFF, "float64")))
    (got_high, got_low), (high, low) = halves
    return abs((got_high - high) * 2.0**32 + (got_low - low))


def plainly_close(got: Any, expected: Any, allowed: Tolerance | None) -> Any:
    """Which elements pass, NaN and infinities apart. No tolerance asks for equality."""
    if allowed is None:
        return widened(got) == widened(expected)
    expected = widened(expected)
    excess = abs(widened(got) - expected)
    allowance = abs(expected)
    allowance *= allowed.rtol
    allowance += allowed.atol
    # Subtracting makes NaN of an infinite allowance, which would otherwise admit anything.
    excess -= allowance
    return excess <= 0


def widened(values: Any) -> Any:
    """Floats in double precision, as compiled jobs compare them. Integers stay as they are."""
    kind = type_name(values)
    if "float" not in kind or kind in ("float64", "float128"):
        return values
    return values.double() if is_tensor(values) else values.astype("float64")


@dataclasses.dataclass
class Survey:
    """Counts and sums over the finite elements of one output of the reference."""

    zeros: int = 0
    count: int = 0  # of the others that are too small to be masks
    squares: float = 0.0
    exponents: float = 0.0
    huge: int = 0  # of the rest
    huge_exponents: float = 0.0

    def add_numbers(self, policy: Policy, values: Iterable[object]) -> None:
        for size in (abs(value) for value in values if isinstance(value, (float, complex))):
            (bits,) = struct.unpack("q", struct.pack("d", size))
            if size == 0:
                self.zeros += 1
            elif size < policy.mask_size:
                self.count += 1
                self.squares += size * size
                self.exponents += _rough_log2(bits >> 44, 1)
            elif size < math.inf:
                self.huge += 1
                self.huge_exponents += _rough_log2(bits >> 44, 1)

    def add_array(self, policy: Policy, values: Any) -> None:
        library = sys.modules["torch" if is_tensor(values) else "numpy"]
        if "complex" in type_name(values):
            values = abs(values)
        sizes = abs(values.double() if is_tensor(values) else values.astype("float64"))
        tops = sizes.view(library.int64) >> 44
        usual = (sizes > 0) & (sizes < policy.mask_size)
        huge = (sizes >= policy.mask_size) & (sizes < math.inf)
        sums = [(sizes == 0).sum(), usual.sum(), huge.sum()]
        sums += [(tops * usual).sum(), (tops * huge).sum()]
        sizes = library.where(usual, sizes, 0.0)
        sizes *= sizes
        self.squares += float(sizes.sum())
        zeros, count, huge_count, usual_tops, huge_tops = library.stack(sums).tolist()
        self.zeros += zeros
        self.count += count
        self.exponents += _rough_log2(usual_tops, count)
        self.huge += huge_count
        self.huge_exponents += _rough_log2(huge_tops, huge_count)

    def magnitude(self, policy: Policy) -> float:
        """The typical size of the values, or 0."""
        count = self.count
        geometric_mean = math.pow(2, self.exponents / count) if count else 0.0
        all_are_huge = geometric_mean > policy.near_mask_size if count else not self.zeros
        if self.huge > count and all_are_huge:
            return math.pow(2, min(self.huge_exponents / self.huge, 1023))
        if not self.squares:
            return geometric_mean
        magnitude = min(math.sqrt(self.squares / count), policy.outlier_factor * geometric_mean)
        few_among_zeros = count < min(policy.few_values, self.zeros)
        return magnitude * count / (count + self.zeros) if few_among_zeros else magnitude


def _rough_log2(tops: int, count: int) -> float:
    """The sum of the logarithms of `count` doubles, from the sum of their top 20 bits."""
    return tops / 256 - 1023 * count
