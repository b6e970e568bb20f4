"""Every kind of fault is filed under its own name, and against nothing else."""

from pathlib import Path

import pytest

from gpu.card import used_mebibytes
from gpu.tuning import SHIPPED, SMALL, Config, report, tune, variant
from support.daemon import Daemon
from support.programs import wait_until

FAULTS = SMALL / "faults.json"
OUTCOMES = {
    "good": "ok",
    "misaligned": "misaligned_address",
    "trap": "launch_failure",
    "failed_assert": "device_assert",
    "wild_pointer": "illegal_address",
    "hang": "timeout",
    "refused": "compile_error",
}


def outcome_of(config: Config) -> str:
    return "over_limit" if config["BLOCK"] > 1024 else OUTCOMES[config["CASE"]]


@pytest.mark.quick
def test_each_fault_is_filed_rightly(service: Daemon) -> None:
    tuned = tune(service, FAULTS)
    tuned.expect(outcome_of, 11)
    assert "this case does not compile" in tuned.candidate(CASE="refused")["detail"]
    pids = [each["pid"] for each in tuned.candidates if each["outcome"] == "ok"]
    assert len(set(pids)) == 4


@pytest.mark.quick
def test_the_store_answers_a_repeat_also_after_a_restart(service: Daemon) -> None:
    first = tune(service, FAULTS)
    repeat = tune(service, FAULTS)
    service.restart()
    restarted = tune(service, FAULTS)
    for later in (repeat, restarted):
        assert later.answer["cached"]
        assert later.answer["best"] == first.answer["best"]
        assert later.outcomes() == first.outcomes()
    assert not any(service.call("status")["candidates"].values())
    assert service.call("best", name="faults")["best"] == first.answer["best"]


@pytest.mark.quick
def test_reuse_gives_the_same_outcomes(service: Daemon) -> None:
    tuned = tune(service, FAULTS, "--isolation", "reuse")
    assert tuned.answer["isolation"] == "reuse"
    tuned.expect(outcome_of, 11)


def test_wide_loads_from_a_slice_are_misaligned(service: Daemon) -> None:
    tuned = tune(service, SMALL / "slice.json")
    tuned.expect(lambda config: "ok" if config["WIDTH"] == 1 else "misaligned_address", 3)


@pytest.mark.hopper
def test_a_first_launch_on_few_sms_changes_no_outcome(service: Daemon) -> None:
    tuned = tune(service, SMALL / "narrow.json")
    tuned.expect(lambda config: OUTCOMES.get(config["CASE"], "ok"), 10)


def test_a_reference_that_survives_only_one_launch_is_not_a_sick_device(service: Daemon) -> None:
    tuned = tune(service, SMALL / "once.json")
    tuned.expect(lambda config: "ok" if config["BLOCK"] == 12 else "launch_failure", 12)


def test_the_demo_has_both_faults_and_a_speed_up(service: Daemon) -> None:
    def expected(config: Config) -> str:
        if config["THREADS"] * config["ITEMS"] < 4096:
            return "launch_failure"
        return "misaligned_address" if config["VEC"] == 8 else "ok"

    tuned = tune(service, SHIPPED / "demo" / "job.json")
    tuned.expect(expected, 28)
    assert tuned.answer["speedup"] > 1


@pytest.mark.long
def test_500_faults_beside_a_second_job(service: Daemon, tmp_path: Path) -> None:
    cases = ["good", "misaligned", "trap", "failed_assert", "wild_pointer"]
    job = variant(
        FAULTS,
        tmp_path,
        parameters={"CASE": cases, "BLOCK": list(range(64, 224))},
        constraints=["CASE != 'wild_pointer' or BLOCK < 84", "CASE != 'good' or BLOCK < 164"],
        search={"strategy": "random", "seed": 1},
        budget={"candidates": 600},
        timeouts={"run_seconds": 10},
    )
    before = used_mebibytes()
    second = service.cli.start(
        "tune", SHIPPED / "scale" / "job.json", "--json", "--candidates", 100
    )
    faulting = tune(service, job, timeout=540)
    out, err = second.communicate(timeout=60)
    faulting.expect(outcome_of, 600)
    assert faulting.answer["counts"]["ok"] == 100
    assert second.returncode == 0, err
    report(service, out).expect(lambda _: "ok", 100)
    wait_until(lambda: used_mebibytes() <= before + 8, f"GPU memory to return to {before} MiB", 30)
    print(f"GPU memory: {before} MiB before, {used_mebibytes()} MiB after")
