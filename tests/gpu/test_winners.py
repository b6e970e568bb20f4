"""A wrong config never wins, however fast it is."""

import re
from pathlib import Path

import pytest

from gpu.tuning import SHIPPED, SMALL, tune, variant
from support.daemon import Daemon

WRONG = SMALL / "wrong.json"
OUTCOMES = {
    "good": "ok",
    "half_the_sum": "wrong_result",
    "not_a_number": "wrong_result",
    "half_written": "wrong_result",
    "past_the_end": "out_of_bounds",
    "past_an_aligned_end": "out_of_bounds",
    "before_the_start": "out_of_bounds",
    "into_an_input": "out_of_bounds",
    "wrong_later": "wrong_result",
    "trap_later": "launch_failure",
}


@pytest.mark.quick
def test_fast_wrong_configs_lose_to_the_slow_right_one(service: Daemon) -> None:
    """The right one also sums atomically and scales in place, so it needs its data restored."""
    tune(service, WRONG).expect(lambda config: OUTCOMES[config["CASE"]], len(OUTCOMES))


@pytest.mark.quick
def test_details_name_the_buffer_and_the_place(service: Daemon) -> None:
    tuned = tune(service, WRONG)
    patterns = {
        "half_the_sum": r"\btotal\[0\] is 2000, expected 4000",
        "not_a_number": r"\bdoubled\[17\] is -?nan, expected 34",
        "half_written": r"\bdoubled\[2000\]",
        "past_the_end": r"\bdoubled\b",
        "past_an_aligned_end": r"\bscaled\b",
        "before_the_start": r"\bdoubled\b",
        "into_an_input": r"\bramp\b",
    }
    unclear = [
        case
        for case, pattern in patterns.items()
        if not re.search(pattern, tuned.candidate(CASE=case).get("detail", ""))
    ]
    assert not unclear


def test_reuse_does_not_let_one_output_stand_for_the_next(service: Daemon, tmp_path: Path) -> None:
    job = variant(WRONG, tmp_path, parameters={"CASE": ["good", "half_written", "past_the_end"]})
    tune(service, job, "--isolation", "reuse").expect(lambda config: OUTCOMES[config["CASE"]], 3)


def test_split_k_passes_the_default_tolerance_and_a_dropped_tile_does_not(service: Daemon) -> None:
    tuned = tune(service, SMALL / "split_k.json")
    tuned.expect(lambda config: "wrong_result" if config["SPLITS"] == 7 else "ok", 4)


def test_an_all_zero_reference_is_warned_of(service: Daemon, tmp_path: Path) -> None:
    job = variant(
        SHIPPED / "scale" / "job.json",
        tmp_path,
        parameters={"BLOCK": [128], "ITEMS": [1]},
        arguments=[
            {"name": "out", "type": "f32", "count": "N", "role": "out"},
            {"name": "x", "type": "f32", "count": "N", "fill": 0},
            {"name": "n", "type": "i32", "value": "N"},
        ],
    )
    assert any("zero" in warning for warning in tune(service, job).answer["warnings"])
