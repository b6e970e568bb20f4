"""Times can be trusted. The kernel here waits for a set number of cycles."""

import itertools
import shutil
import subprocess
from pathlib import Path

import pytest

from gpu.tuning import SHIPPED, SMALL, report, tune, variant, words
from support.daemon import Daemon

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


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_strangers_load_makes_the_result_suspect(service: Daemon, tmp_path: Path) -> None:
    program = tmp_path / "stranger"
    subprocess.run(["nvcc", "-arch=native", "-o", program, SMALL / "stranger.cu"], check=True)
    job = variant(WAIT, tmp_path, parameters={"MICROSECONDS": [200]}, default={"MICROSECONDS": 200})
    with subprocess.Popen([program], stdout=subprocess.PIPE, text=True) as stranger:
        try:
            assert stranger.stdout and stranger.stdout.readline() == "busy\n"
            tuned = tune(service, job)
            assert stranger.poll() is None, "the load ended before the job did"
        finally:
            stranger.kill()
    assert tuned.answer["suspect"]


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
