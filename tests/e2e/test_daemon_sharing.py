"""Jobs, daemons and strangers that share GPUs, and GPUs that fail, on the stand-in driver."""

import collections
import contextlib

import pytest

from support.programs import wait_until
from support.rpc import RpcError
from support.scenes import (
    OUT,
    assert_no_overlap,
    cuda,
    failure,
    outcomes,
    records,
    settings,
    shell,
    wait_for_rest,
    winner,
)
from support.stand_in_driver import needs_stand_in, uuid_of

pytestmark = needs_stand_in
MIB = 1 << 20


@pytest.fixture
def daemon(driver, make_daemon):
    return make_daemon(env=driver.env)


@pytest.fixture
def pair(driver, make_daemon):
    """Two daemons on one machine."""
    first = make_daemon(env=driver.env)
    locks = {"ISOTUNE_LOCK_DIR": first.environment["ISOTUNE_LOCK_DIR"]}
    return first, make_daemon(env={**driver.env, **locks})


def tune_together(pairs):
    with contextlib.ExitStack() as stack:
        calls = [(stack.enter_context(daemon.connect()), job) for daemon, job in pairs]
        sent = [(rpc, rpc.send("tune", **job)) for rpc, job in calls]
        return [rpc.result(number) for rpc, number in sent]


def on_gpu(ids, script="", **changes):
    return shell(ids, script, gpu=True, **changes)


def test_faults_are_filed_and_what_cannot_launch_costs_no_context(driver, daemon):
    overrun = {"argument": 0, "offset": 8 * MIB // 4, "bytes": 4, "byte": 1}
    driver.update(
        kernels=[
            {"grid": 1, "writes": [overrun]},
            {"grid": 3, "fault": 716},
            {"grid": 4, "fault": 700},
            {"grid": 5, "hang": True},
            {"grid": 6, "from_launch": 30, "fault": 719},
            {"grid": 6, "ms": 0.001},
        ]
    )
    job = cuda(range(1, 28), block=["32 if ID < 7 else 2048"], timeouts={"run_seconds": 2})
    assert winner(daemon.call("tune", **job)) == 2
    assert [outcome for _, outcome in sorted(outcomes(daemon, job).items())] == [
        *("out_of_bounds", "ok", "misaligned_address", "illegal_address", "timeout"),
        *("launch_failure", *["over_limit"] * 21),
    ]
    refused = [each for each in records(daemon, job).values() if each["outcome"] == "over_limit"]
    assert not any("pid" in each or "compile_ms" in each for each in refused)
    assert len(driver.events("context")) < 21


def test_eight_builds_on_two_daemons_never_overlap(pair, tmp_path):
    script = f"mkdir {tmp_path}/busy || exit 1; sleep 0.005; rmdir {tmp_path}/busy"
    work = [(pair[n % 2], on_gpu(range(3), script, name=f"k{n}")) for n in range(8)]
    assert [answer["counts"] for answer in tune_together(work)] == [{"ok": 3}] * 8
    assert_no_overlap(each for daemon, job in work for each in records(daemon, job).values())


def test_all_gpus_of_one_model_work_at_once(driver, daemon, tmp_path):
    driver.update(devices=[{}, {"name": "Another GPU"}, {}])
    # From the third config on, none ends until both GPUs have begun one.
    script = f"""[ $ID -ge 2 ] && touch {tmp_path}/$CUDA_VISIBLE_DEVICES &&
    until [ -e {tmp_path}/{uuid_of(0)} -a -e {tmp_path}/{uuid_of(2)} ]; do sleep 0.02; done"""
    job = on_gpu(range(10), script, timeouts={"run_seconds": 60})
    assert daemon.call("tune", **job)["counts"] == {"ok": 10}
    by_device = collections.defaultdict(list)
    for each in records(daemon, job).values():
        by_device[each["device"]].append(each)
    assert by_device.keys() == {uuid_of(0), uuid_of(2)}


def test_each_gpu_gets_its_own_inputs(driver, daemon):
    driver.update(devices=[{}, {}], kernels=[{"device": 0, "sleep_ms": 20}])
    job = cuda(range(1, 7), default={"ID": 1})
    assert daemon.call("tune", **job)["counts"] == {"ok": 6}
    assert {event["device"] for event in driver.events("launch")} == {0, 1}


def test_an_exclusive_gpu_passes_between_jobs_and_daemons(driver, pair):
    driver.update(exclusive=True, kernels=[{"grid": 2, "fault": 716}])
    jobs = [cuda(range(1, 4), name="a"), {**cuda(range(1, 4), name="b"), "isolation": "reuse"}]
    answers = tune_together([(pair[0], jobs[0]), (pair[0], jobs[1]), (pair[1], jobs[0])])
    assert [each["counts"] for each in answers] == [{"ok": 2, "misaligned_address": 1}] * 3
    assert {event["code"] for event in driver.events("context")} == {0}


def test_mps_and_a_stranger_s_load_are_reported(driver, daemon):
    driver.update(mps=True, stranger_busy=True)
    answer = daemon.call("tune", **cuda([1]))
    assert answer["suspect"]
    assert sorted("MPS" in text for text in answer["warnings"]) == [False, True]


def test_jobs_are_admitted_by_memory_and_a_large_one_is_not_passed(driver, daemon, tmp_path):
    driver.update(memory_bytes=4096 * MIB)  # room for two jobs that need no buffers
    gate = tmp_path / "gate"
    first = on_gpu([0], f"until [ -e {gate} ]; do sleep 0.02; done", name="first")
    scratch = {"name": "room", "type": "u8", "count": 1024 * MIB, "role": "scratch", "pass": False}
    large = cuda([1], name="large", arguments=[OUT, scratch], shared_bytes=1 << 30)
    last = on_gpu([0], name="last")

    def phases():
        return {job["name"]: job["phase"] for job in daemon.call("status")["jobs"]}

    for job in (first, large, last):
        daemon.call("tune", **job, detach=True)
    wait_until(lambda: phases()["first"] == "search", "the first job to begin")
    assert phases() == {"first": "search", "large": "queued", "last": "queued"}
    gate.touch()
    assert daemon.call("tune", **last)["counts"] == {"ok": 1}
    assert outcomes(daemon, large) == {1: "over_limit"}


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"context_error": 999}, "context"),
        ({"devices": []}, "CUDA_ERROR"),
        ({"stranger_bytes": 8 << 30}, "memory"),
    ],
)
def test_a_device_that_gives_out_blames_nobody_and_the_job_resumes(
    make_daemon, driver, tmp_path, trouble, cause
):
    daemon = make_daemon(*settings(tmp_path, contexts_ahead=1), env=driver.env)
    # The device's first sign is a hang, and by then it is gone.
    driver.update(kernels=[{"grid": 3, "hang": True}])
    job = cuda(range(1, 9), timeouts={"run_seconds": 2})
    with daemon.connect() as rpc:
        number = rpc.send("tune", **job)
        wait_until(lambda: any(e["grid"] == 3 for e in driver.events("launch")), "the hang")
        driver.update(**trouble, kernels=[{"hang": True}])
        with pytest.raises(RpcError, match=f"^1: .*{cause}.*goes on from here"):
            rpc.result(number)
    wait_for_rest(daemon)
    driver.update(**dict.fromkeys(trouble), kernels=None)
    before = records(daemon, job)
    assert before and {each["outcome"] for each in before.values()} == {"ok"}
    assert daemon.call("tune", **job)["counts"] == {"ok": 8}
    assert all(records(daemon, job)[n]["pid"] == each["pid"] for n, each in before.items())


def test_one_failing_driver_call_is_retried(driver, daemon):
    job = cuda([1])
    daemon.call("tune", **job)
    for number in (1, 4, 12, 25, 40, 80):
        driver.update(fail_call={"number": number, "code": 999, "once": True})
        assert daemon.call("tune", **job, force=True)["counts"] == {"ok": 1}
    assert len(driver.events("failed_call")) >= 6


def test_a_lock_that_is_never_given_up_is_an_error(make_daemon, driver, pair, tmp_path):
    locks = {"ISOTUNE_LOCK_DIR": pair[0].environment["ISOTUNE_LOCK_DIR"]}
    impatient = make_daemon(*settings(tmp_path, lock_wait_seconds=1), env={**driver.env, **locks})
    hog = pair[0].call("tune", **on_gpu([0], f"touch {tmp_path}/in; sleep 600"), detach=True)
    wait_until((tmp_path / "in").exists, "the lock to be taken")
    assert "lock_wait_seconds" in failure(impatient, on_gpu([0]), 1).message
    pair[0].call("cancel", job=hog["job"])
    assert impatient.call("tune", **on_gpu([0]))["counts"] == {"ok": 1}
