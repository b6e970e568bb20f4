"""The shared test vectors in the C worker and the repro kit. test_python_checking.py has Python."""

import contextlib
import subprocess
from pathlib import Path

from support.comparisons import TYPES, Vector, read_vectors, verdict_of
from support.programs import ROOT
from support.trials import Trials
from support.worker_link import Workplace

COPIES = "void copy(void *out, void *got, int bytes) { __builtin_memcpy(out, got, bytes); }\n"


def in_the_worker(folder: Path, vector: Vector) -> str:
    buffer = {"type": vector.type, "count": len(vector.got) // TYPES[vector.type].size}
    order = "any" if vector.any_order else "same"
    job = {
        "name": "copy",
        "language": "c",
        "source": "copy.c",
        "kernel": "copy",
        "parameters": {"ONLY": [0]},
        "arguments": [
            {"name": "out", "role": "out", "order": order, **buffer},
            {"name": "got", "fill": {"file": "got.raw"}, **buffer},
            {"name": "bytes", "type": "i32", "value": len(vector.got)},
        ],
        "reference": {"files": {"out": "expected.raw"}},
        "tolerance": vector.tolerance,
    }
    files = {"copy.c": COPIES, "got.raw": vector.got, "expected.raw": vector.expected}
    with contextlib.closing(Trials(Workplace(folder, job, files))) as trials:
        assert trials.prepare(unit=None).get("outcome") == "ok", trials.prepared
        result = trials.run({"ONLY": 0})
    assert result["outcome"] == ("wrong_result" if "detail" in result else "ok"), result
    return verdict_of(result.get("detail"))


def test_the_c_worker(tmp_path: Path) -> None:
    for number, vector in enumerate(read_vectors()):
        assert in_the_worker(tmp_path / str(number), vector) == vector.verdict, vector.line


def test_the_repro_kit(tmp_path: Path) -> None:
    program = tmp_path / "kit_compare"
    kit = [f"client/repro/kit/{name}.c" for name in ("compare", "outcome")]
    sources = ["tests/support/kit_compare.c", *kit]
    subprocess.run(["cc", "-I.", "-o", program, *sources, "-lm"], cwd=ROOT, check=True)
    for vector in read_vectors():
        kind, given = TYPES[vector.type], vector.tolerance
        exponent_bits = kind.exponent_bits or {"u": 0, "i": -1, "b": -2}[vector.type[0]]
        rules = (given.get(name, -1) for name in ("rtol", "atol", "mismatch"))
        words = (kind.size, exponent_bits, *rules, int(vector.any_order))
        done = subprocess.run(
            [program, *map(str, words)], input=vector.expected + vector.got, capture_output=True
        )
        assert verdict_of(done.stderr.decode()) == vector.verdict, vector.line
        assert done.returncode == (vector.verdict != "ok")
