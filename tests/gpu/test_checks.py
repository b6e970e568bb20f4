"""Configs that pass one comparison and are wrong, and configs that fail one and are right."""

from pathlib import Path
from typing import Any

import pytest

from gpu.tuning import SMALL, tune, variant
from support.daemon import Daemon

CHECKER = """#include <math.h>
#include <stddef.h>
const char *check(const float *got[], void *expected[], void *initial[], const size_t counts[])
{
    for (size_t i = 0; i < counts[0]; i++)
        if (!(fabsf(got[0][i] - 2 * got[1][i]) <= 0.5f))
            return "too far from twice x";
    return NULL;
}
"""
OUT = {"name": "out", "type": "f32", "count": "N", "role": "out"}
INPUTS = [
    {"name": "x", "type": "f32", "count": "N", "fill": "normal"},
    {"name": "n", "type": "i32", "value": "N"},
]


def job(folder: Path, *cases: str, **changes: Any) -> Path:
    space = {"parameters": {"CASE": cases}, "default": {"CASE": cases[0]}}
    return variant(SMALL / "checks.json", folder, **space, **changes)


@pytest.mark.quick
def test_leftovers_replays_other_sizes_and_varying_bits(service: Daemon, tmp_path: Path) -> None:
    wrong = {
        "leftovers": "out[0] is nan",
        "replays": "on a second set of inputs: out[0] is ",
        "memoises": "it replays its last answer",
        "drops_poison": "with other leftovers in unwritten memory: out[",
        "no_tail": "at N=4093: out[4088] is nan",
        "varies": "out differs from launch to launch",
    }
    path = job(tmp_path, "honest", *wrong, validate=[{"N": "N - 3"}], deterministic=True)
    tuned = tune(service, path)
    tuned.expect(lambda config: "wrong_result" if config["CASE"] in wrong else "ok", 7)
    for case, words in wrong.items():
        assert words in tuned.candidate(CASE=case)["detail"]


def test_varying_bits_are_reported(service: Daemon, tmp_path: Path) -> None:
    tuned = tune(service, job(tmp_path, "honest", "varies"))
    assert (tuned.winner, tuned.answer["varies"]) == ({"CASE": "varies"}, "out")


def test_a_reference_that_adds_to_poison_is_refused(service: Daemon, tmp_path: Path) -> None:
    said = service.cli.run("tune", job(tmp_path, "accumulates"), status=2).stderr
    assert "elements of out" in said and '"fill"' in said


@pytest.mark.parametrize(
    ("changes", "right"),
    [
        ({"arguments": [{**OUT, "order": "any"}, *INPUTS]}, "reversed"),
        ({"arguments": [{**OUT, "tolerance": {"atol": 0.5}}, *INPUTS]}, "rounded"),
        ({"tolerance": {"atol": 0.4, "mismatch": 0.3}}, "rounded"),
        ({"checker": {"function": "check", "source": "check.c"}}, "rounded"),
    ],
)
def test_a_job_says_what_is_right(
    service: Daemon, tmp_path: Path, changes: dict[str, Any], right: str
) -> None:
    path = job(tmp_path, "honest", "reversed", "rounded", **changes)
    path.with_name("check.c").write_text(CHECKER)
    tuned = tune(service, path)
    tuned.expect(lambda config: "ok" if config["CASE"] in ("honest", right) else "wrong_result", 3)
    assert tuned.winner == {"CASE": right}
