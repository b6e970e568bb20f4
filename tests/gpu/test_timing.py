"""Times can be trusted. The kernel here waits for a set number of cycles."""

import itertools
import json
import subprocess
from pathlib import Path

import pytest

from gpu.tuning import SHIPPED, SMALL, report, tune, variant, words
from support.daemon import Daemon

MATMUL = SHIPPED / "matmul_bias" / "job.json"
WAIT = SMALL / "wait.json"


@pytest.mark.quick
def test_2_and_3_microseconds_are_ranked_rightly_10_times(service: Daemon) -> None:
    runs = [tune(service, WAIT, "--set", f"RUN={run}") for run in range(10)]
    assert [run.winner["MICROSECONDS"] for run in runs] == [2] * 10
    assert not any(run.answer["cached"] or run.answer["ties"] for run in runs)


def test_warm_and_cold_are_different_jobs(service: Daemon, tmp_path: Path) -> None:
    cold = tune(service, WAIT).answer
    warm = tune(service, variant(WAIT, tmp_path, timing={"cache": "warm"})).answer
    assert (cold["timing"], warm["timing"]) == ("cold", "warm")
    assert warm["job"] != cold["job"]
    assert not warm["cached"]


@pytest.mark.hopper
def test_a_matmul_is_slower_under_steady_load(service: Daemon, tmp_path: Path) -> None:
    config = {"TILE_M": 128, "TILE_N": 256, "WARPS_M": 8, "WARPS_N": 1, "STAGES": 4}
    config |= {"WGMMA": True, "SPLIT_K": 1, "VEC": 4, "WIDE_BIAS": False}
    alone = {"parameters": {name: [value] for name, value in config.items()}, "default": config}
    burst, steady = (
        tune(service, variant(MATMUL, tmp_path, timing={"load": load}, **alone))
        for load in ("burst", "steady")
    )
    assert steady.time_ms > 1.03 * burst.time_ms and not steady.answer["suspect"]


@pytest.mark.quick
def test_restoring_is_not_timed(service: Daemon) -> None:
    small = tune(service, WAIT)
    large = tune(service, WAIT, "--set", f"N={2**28}")
    assert large.time_ms < 5 * small.time_ms


@pytest.mark.quick
def test_a_tie_is_reported_and_the_previous_winner_stays(service: Daemon, tmp_path: Path) -> None:
    job = variant(
        WAIT,
        tmp_path,
        name="tie",
        parameters={"MICROSECONDS": [200], "BLOCK": [32, 33, 34]},
        default={"MICROSECONDS": 200},
    )
    header = tmp_path / "tie.h"
    first = tune(service, job, "--header", header)
    written = header.read_text()
    assert len([tie for tie in first.answer["ties"] if tie["config"] != first.winner]) == 2
    for _ in range(2):
        assert tune(service, job, "--force", "--header", header).winner == first.winner
        assert header.read_text() == written


def test_eight_builds_take_turns(service: Daemon) -> None:
    builds = [
        service.cli.start("tune", WAIT, "--json", "--set", f"RUN={100 + i}") for i in range(8)
    ]
    slots = []
    for build in builds:
        out, err = build.communicate(timeout=120)
        assert build.returncode == 0, err
        tuned = report(service, out)
        assert not tuned.answer["suspect"]
        slots += [(each["device"], *each["slot"]) for each in tuned.candidates]
    assert len(slots) == 16
    for (device, _, end), (next_device, next_start, _) in itertools.pairwise(sorted(slots)):
        assert device != next_device or end <= next_start


def test_a_cache_hint_gains_nothing_against_a_cold_cache(service: Daemon, tmp_path: Path) -> None:
    job = SMALL / "read.json"
    cold = tune(service, job)
    warm = tune(service, variant(job, tmp_path, timing={"cache": "warm"}))
    plain_ms = cold.candidate(KEEP=0)["final_ms"]
    assert warm.time_ms < 0.8 * plain_ms, "this kernel cannot tell a warm cache from a cold one"
    assert cold.candidate(KEEP=1)["final_ms"] > 0.93 * plain_ms


def test_a_strangers_load_makes_the_result_suspect(
    service: Daemon, tmp_path: Path, stranger: subprocess.Popen[str]
) -> None:
    job = variant(WAIT, tmp_path, parameters={"MICROSECONDS": [200]}, default={"MICROSECONDS": 200})
    tuned = tune(service, job)
    assert stranger.poll() is None, "the load ended before the job did"
    assert tuned.answer["suspect"]


def test_results_from_a_disturbed_stretch_are_taken_again(
    service: Daemon, stranger: subprocess.Popen[str]
) -> None:
    job = SMALL / "work.json"
    tuning = service.cli.start("tune", job, "--json")
    stored: list[int] = []
    while tuning.poll() is None and not {30, 60} <= set(stored):
        printed = service.cli.run("results", job, status=None).stdout or '{"candidates": []}'
        stored = [each["config"]["STEPS"] for each in json.loads(printed)["candidates"]]
    stranger.kill()
    tuned = report(service, tuning.communicate(timeout=120)[0])
    assert tuned.winner == {"STEPS": 30} and tuned.candidate(STEPS=30)["retaken"]
    assert not tuned.answer["suspect"]


@pytest.mark.long
def test_ten_fresh_runs_give_winners_within_1_percent(service: Daemon, tmp_path: Path) -> None:
    job = SHIPPED / "kl_div" / "job.json"
    space = {"THREADS": [256, 512, 1024], "VEC": [8], "PEEL": [True]}
    default = {"THREADS": 256, "VEC": 8, "UNROLL": 1, "PEEL": True}
    winners = {}
    for run in range(10):
        # A name of its own leaves the run no previous winner to keep.
        fresh = variant(job, tmp_path, name=f"run{run}", parameters=space, default=default)
        tuned = tune(service, fresh, "--force")
        winners[words(tuned.winner)] = tuned.winner

    choices = [f"(THREADS == {w['THREADS']} and UNROLL == {w['UNROLL']})" for w in winners.values()]
    together = variant(
        job,
        tmp_path,
        parameters=space,
        constraints=[" or ".join(choices)],
        default=next(iter(winners.values())),
    )
    times = [each.get("final_ms", each["time_ms"]) for each in tune(service, together).candidates]
    assert len(times) == len(winners)
    assert max(times) <= 1.01 * min(times)
