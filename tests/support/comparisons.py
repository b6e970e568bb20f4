"""Reads the test vectors of tests/fixtures/comparisons.txt."""

from __future__ import annotations

import re
import struct
from typing import NamedTuple

from support.programs import ROOT


class Type(NamedTuple):
    numpy_name: str
    code: str  # for `struct`. Of a wider type, the top bytes are taken
    size: int
    exponent_bits: int = 0


TYPES = {
    "f64": Type("float64", "d", 8, 11),
    "f32": Type("float32", "f", 4, 8),
    "f16": Type("float16", "e", 2, 5),
    "bf16": Type("bfloat16", "f", 2, 8),
    "f8e5m2": Type("float8_e5m2", "e", 1, 5),
    "f8e4m3": Type("float8_e4m3fn", "", 1, 4),
    "i8": Type("int8", "b", 1),
    "i32": Type("int32", "i", 4),
    "i64": Type("int64", "q", 8),
    "u8": Type("uint8", "B", 1),
    "u32": Type("uint32", "I", 4),
    "bool": Type("bool", "?", 1),
}


class Vector(NamedTuple):
    line: str
    type: str
    expected: bytes
    got: bytes
    tolerance: dict[str, float]
    verdict: str
    any_order: bool


def read_vectors() -> list[Vector]:
    lines = (ROOT / "tests" / "fixtures" / "comparisons.txt").read_text().splitlines()
    return [_vector(" ".join(line.split())) for line in lines if line and line[0] != "#"]


def verdict_of(detail: str | None) -> str:
    """From the detail of a wrong result, which names the first element that fails."""
    if not detail:
        return "ok"
    index = re.search(r"\[(\d+)\] is ", detail)
    return index[1] if index else detail


def _vector(line: str) -> Vector:
    name, expected, got, tolerance, verdict = (field.strip() for field in line.split("|"))
    given = {key: float(value) for key, value in re.findall(r"(\w+)=(\S+)", tolerance)}
    packed = (_pack(TYPES[name], it) for it in (expected, got))
    return Vector(line, name, *packed, given, verdict, "any_order" in tolerance)


def _pack(kind: Type, elements: str) -> bytes:
    runs = (word.partition("*") for word in elements.split())
    return b"".join(_element(kind, text) * int(times or 1) for text, _, times in runs)


def _element(kind: Type, text: str) -> bytes:
    if text == "poison":
        return b"\xff" * kind.size
    if text.startswith("0x"):
        return int(text, 16).to_bytes(kind.size, "little")
    return struct.pack(kind.code, float(text) if kind.exponent_bits else int(text))[-kind.size :]
