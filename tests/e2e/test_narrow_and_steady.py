"""Launches on a few SMs and under steady load, through real workers on the stand-in driver."""

import pytest

from support.rpc import RpcError
from support.scenes import cuda, outcomes, settings, shell
from support.stand_in_driver import needs_stand_in

pytestmark = needs_stand_in
SLOW_FAULT = {"grid": 2, "fault": 716, "sleep_ms": 3000}


@pytest.fixture
def daemon(driver, make_daemon, tmp_path):
    return make_daemon(*settings(tmp_path, compile_jobs=1), env=driver.env)


def narrow_grids(driver):
    return {event["grid"] for event in driver.events("launch") if event["narrow"]}


def test_only_an_access_fault_counts_on_a_few_sms(driver, daemon):
    only_there = [{"hang": True}, {"fault": 719}, {"refuse": 912}]
    rules = [{"grid": grid, "narrow": 2, **rule} for grid, rule in enumerate(only_there, start=4)]
    driver.update(kernels=[SLOW_FAULT, {"grid": 3, "fault": 716}, *rules])
    job = cuda(range(1, 8))
    daemon.call("tune", **job)
    faults = dict.fromkeys([2, 3], "misaligned_address")
    assert outcomes(daemon, job) == dict.fromkeys(range(1, 8), "ok") | faults
    assert narrow_grids(driver) == {3, 4, 5, 7}
    assert [event["grid"] for event in driver.events("launch")].count(3) == 1


def test_a_driver_without_green_contexts_gives_the_same_outcomes(driver, daemon):
    driver.update(lacks="GreenCtx", kernels=[{**SLOW_FAULT, "sleep_ms": 300}])
    assert daemon.call("tune", **cuda(range(1, 4)))["counts"] == {"ok": 2, "misaligned_address": 1}
    assert not narrow_grids(driver)


def test_steady_load_is_another_job_with_the_times_of_a_hot_gpu(driver, daemon):
    hot = {"from_launch": 400, "ms": 0.012, "sleep_ms": 1}
    driver.update(clock_share=0.7, kernels=[hot, {"ms": 0.01}])
    burst = daemon.call("tune", **cuda([1]))
    steady = daemon.call("tune", **cuda([1], timing={"load": "steady"}))
    assert (burst["best"]["time_ms"], burst["suspect"]) == (0.01, True)
    assert (steady["best"]["time_ms"], steady["suspect"]) == (0.012, False)
    assert steady["load"] == "steady" and steady["job_hash"] != burst["job_hash"]
    assert steady["miss"] == "timing cold is now cold under steady load"
    assert daemon.call("tune", **cuda([1], timing={"load": "burst"}))["job"] == burst["job"]


def test_a_command_cannot_ask_for_steady_load(daemon):
    with pytest.raises(RpcError, match=r"timing\.load: a command times itself"):
        daemon.call("tune", **shell([1], timing={"load": "steady"}))
