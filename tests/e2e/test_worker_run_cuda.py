"""The probe, hold and run roles on the CUDA back end, against the stand-in driver."""

import itertools
import re
import shutil
from pathlib import Path

import pytest
from tests.support.programs import ROOT
from tests.support.stand_in_driver import StandIn, needs_stand_in, uuid_of
from tests.support.trials import Trials
from tests.support.worker_link import Worker, Workplace

pytestmark = needs_stand_in

N = 1000
MIB = 1 << 20
OUT = {"name": "out", "type": "f32", "count": N, "role": "out"}
X = {"name": "x", "type": "f32", "count": N, "fill": {"expr": "i"}}
GOOD, BAD = {"BLOCK": 32}, {"BLOCK": 64}


def copy(count=N):
    return {"argument": 0, "bytes": 4 * count, "from": {"argument": 1}}


@pytest.fixture
def driver():
    with StandIn(kernels=[{"writes": [copy()]}]) as stand_in:
        yield stand_in


@pytest.fixture
def make(tmp_path, driver):
    made = []

    def make(arguments=(OUT, X), signature="float *out, const float *x", head="", **members):
        job = {
            "name": "test",
            "language": "cuda",
            "source": "k.cu",
            "kernel": "k",
            "parameters": {"BLOCK": [32, 64, 2048]},
            "grid": [16],
            "block": ["BLOCK"],
            "arguments": list(arguments),
            **members,
        }
        if "launches" in job:
            del job["kernel"], job["grid"], job["block"]
        files = {"k.cu": f"{head}\n__global__ void k({signature}) {{}}\n"}
        made.append(Trials(Workplace(tmp_path / str(len(made)), job, files, env=driver.env)))
        return made[-1]

    yield make
    for trials in made:
        trials.close()


@pytest.fixture
def trials(make):
    made = make()
    assert made.prepare(GOOD)["warnings"] == []
    return made


def misbehave(driver, *extra_writes, **rule):
    bad = {"block": 64, "writes": [copy(), *extra_writes], **rule}
    driver.update(kernels=[bad, {"writes": [copy()]}])


def probe(driver, **env):
    with Worker("probe", {"language": "cuda"}, {**driver.env, **env}) as worker:
        return worker.answer()


def test_the_probe_lists_devices(driver):
    second = {"name": "Big", "memory_bytes": 2**36, "compute_capability": 86, "exclusive": True}
    driver.update(devices=[{"mps": True}, second], driver_version=13020)
    answer = probe(driver)
    assert answer["toolchain"]["driver"] == "13.2"
    assert any(path.endswith("libcuda.so.1") for path in answer["watch"])
    keys = ("uuid", "name", "arch", "memory_bytes", "exclusive", "mps")
    assert [[device[key] for key in keys] for device in answer["devices"]] == [
        [uuid_of(0), "Stand-in GPU", "sm_90", 2**33, False, True],
        [uuid_of(1), "Big", "sm_86", 2**36, True, False],
    ]


def test_a_driver_that_does_not_start_is_a_reason(driver):
    driver.update(init_error=100)
    answer = probe(driver)
    assert answer["devices"] == []
    assert "CUDA_ERROR_NO_DEVICE" in answer["reason"]


def test_driver_525_is_enough_and_an_older_one_is_named(make, driver):
    driver.update(driver_version=12000)
    assert [device["mps"] for device in probe(driver)["devices"]] == [False]
    trials = make()
    trials.prepare(GOOD)
    assert trials.run(BAD)["outcome"] == "ok"
    driver.update(driver_version=11080)
    assert "lacks cuTensorMapEncodeTiled; isotune needs 525 or later" in probe(driver)["reason"]


def test_optional_entry_points_have_the_version_and_parameters_that_the_toolkit_gives():
    typedefs = (
        Path(shutil.which("nvcc")).resolve().parents[1] / "include/cudaTypedefs.h"
    ).read_text()
    if "_v13000" not in typedefs:
        pytest.skip("needs CUDA 13's headers")
    table = (ROOT / "worker/cuda/driver.h").read_text()
    rows = re.findall(r"X\((cu\w+), (\d+),([^)]*)\)", table)
    assert rows
    for name, version, parameters in rows:
        declared = re.search(rf"PFN_{name}_v{version}\)\((.*)\);", typedefs)
        assert declared and declared[1].count(",") == parameters.count(","), name


def test_hold_makes_no_context_and_stays_until_the_stream_closes(driver):
    with Worker("hold", {"language": "cuda"}, driver.env) as worker:
        assert worker.answer()["type"] == "ready"
        assert worker.process.poll() is None
        worker.socket.close()
        assert worker.wait() == 0
    assert driver.events() == []


def test_a_waiting_worker_holds_only_a_context(trials, driver):
    with trials.start() as worker:
        assert [event["event"] for event in driver.events(pid=worker.process.pid)] == ["context"]


def test_a_candidate_costs_one_allocation_and_times_leave_out_queueing(trials, driver):
    misbehave(driver, ms=0.002)
    result = trials.run(BAD)
    assert set(result["samples_ms"]) == {0.002}
    events = [event["event"] for event in driver.events(pid=result["pid"])]
    assert [events.count(name) for name in ("allocate", "import", "load")] == [1, 2, 2]
    assert events.count("flush") == len(result["samples_ms"]) == events.count("launch") - 1


def test_samples_whose_gate_opened_early_are_taken_again(trials, driver):
    driver.update(late_gates=3)
    assert set(trials.run(BAD)["samples_ms"]) == {0.01}
    driver.update(late_gates=10**6)
    assert set(trials.run(BAD)["samples_ms"]) == {0.015}


def test_a_warm_cache_is_not_flushed(make, driver):
    trials = make(timing={"cache": "warm"})
    trials.prepare(GOOD)
    assert trials.run(BAD)["outcome"] == "ok"
    assert driver.events("flush") == []


@pytest.mark.parametrize(
    ("script", "why"),
    [({}, None), ({"stranger_busy": True}, "another program"), ({"clock_share": 0.6}, "clock")],
)
def test_careful_timing_says_when_it_is_suspect(trials, driver, script, why):
    driver.update(**script)
    result = trials.run(BAD, mode="careful")
    assert result["outcome"] == "ok"
    assert why in result["suspect"] if why else "suspect" not in result
    assert "suspect" not in trials.run(BAD)


def test_errors_are_filed_by_code(trials, driver):
    outcomes = {
        ("fault", 700): "illegal_address",
        ("fault", 702): "timeout",
        ("fault", 710): "device_assert",
        ("fault", 714): "launch_failure",
        ("fault", 715): "illegal_instruction",
        ("fault", 716): "misaligned_address",
        ("fault", 717): "illegal_address",
        ("fault", 719): "launch_failure",
        ("fault", 214): "machine",
        ("fault", 810): "machine",
        ("fault", 999): "machine",
        ("refuse", 1): "over_limit",
        ("refuse", 2): "out_of_memory",
        ("refuse", 701): "over_limit",
        ("refuse", 912): "over_limit",
        ("refuse", 304): "machine",
    }
    for ((how, code), outcome), launch in itertools.product(outcomes.items(), (1, 2)):
        misbehave(driver, from_launch=launch, **{how: code})
        result = trials.run(BAD)
        assert result.get("outcome", result.get("kind")) == outcome, (how, code, result)
        assert f"({code})" in result.get("detail", result.get("message"))
        assert result.get("recheck", False) == (outcome == "illegal_address")


@pytest.mark.parametrize(
    ("write", "first", "detail"),
    [
        ({"offset": 4 * N}, "out_of_bounds", "write past the end of out, at out[1000]"),
        ({"offset": 200000}, "out_of_bounds", "write past the end of out, at out[50000]"),
        ({"offset": -1}, "out_of_bounds", "write before the start of out, at out[-1]"),
        ({"offset": MIB}, "illegal_address", "write past the end of out, at out[262144]"),
        ({"argument": 1, "offset": 71}, "illegal_address", "write into the input x, at x[17]"),
        ({"argument": 1, "offset": -4}, "illegal_address", "write before the start of x, at x[-1]"),
    ],
)
def test_an_overrun_is_named_at_once_or_by_the_diagnosis(trials, driver, write, first, detail):
    misbehave(driver, write)
    result = trials.run(BAD)
    assert result["outcome"] == first
    if first == "illegal_address":
        assert result["recheck"]
        result = trials.run(BAD, diagnose=True)
    assert (result["outcome"], result["detail"]) == ("out_of_bounds", detail)
    assert trials.run(GOOD)["outcome"] == "ok"


def test_a_wild_pointer_stays_an_illegal_address(trials, driver):
    misbehave(driver, {"offset": 2**46})
    result = trials.run(BAD, diagnose=True)
    assert (result["outcome"], "recheck" in result) == ("illegal_address", False)


def test_the_reference_can_be_diagnosed(make, driver):
    misbehave(driver, {"argument": 1, "offset": 7})
    assert make().prepare(BAD)["recheck"]
    assert make().prepare(BAD, diagnose=True)["detail"] == "write into the input x, at x[1]"


def test_a_wrong_result_says_where(trials, driver):
    misbehave(driver, writes=[copy(301)], from_launch=2)
    assert trials.run(BAD)["detail"] == (
        "after repeated launches: out[301] is nan, expected 301 (not written); "
        "699 of 1000 elements differ"
    )


@pytest.mark.parametrize(
    ("signature", "cause"),
    [
        ("float *out, int x", "argument x has 8 bytes, but parameter 2 of kernel k takes 4"),
        ("float *out", "x is one too many"),
        ("float *out, float *x, int n", "takes 3 arguments, but the job passes 2"),
    ],
)
@pytest.mark.parametrize("version", [12000, 13000])
def test_arguments_that_do_not_match_are_the_jobs_error(make, driver, version, signature, cause):
    driver.update(driver_version=version)
    error = make(signature=signature).prepare(GOOD)
    assert (error["kind"], cause in error["message"]) == ("job", True), error


@pytest.mark.parametrize(
    ("members", "outcome"),
    [
        ({"shared_bytes": 232448}, "ok"),
        ({"shared_bytes": 232449}, "over_limit"),
        ({"cluster": [16]}, "ok"),
        ({"cluster": [3]}, "over_limit"),
        ({"block": [2048]}, "over_limit"),
    ],
)
def test_launches_go_up_to_the_devices_limits(make, driver, members, outcome):
    assert make(**members).prepare(GOOD)["outcome"] == outcome
    launches = [(event["shared_bytes"], event["cluster"]) for event in driver.events("launch")]
    wanted = (members.get("shared_bytes", 0), members.get("cluster", [1])[0])
    assert launches == ([wanted] * 4 if outcome == "ok" else [])  # one under each poison


def test_several_launches_are_timed_as_one(make):
    launch = {"kernel": "k", "grid": [1], "block": ["BLOCK"], "args": ["out", "x"]}
    trials = make(launches=[{**launch, "shared_bytes": size} for size in (100000, 16)])
    assert trials.prepare(GOOD)["outcome"] == "ok"
    assert set(trials.run(BAD)["samples_ms"]) == {0.02}


def test_tensor_maps_structs_and_symbols_lead_to_the_data(make, driver):
    arguments = [
        OUT,
        {**X, "pass": False, "symbol": "ns::table"},
        {"name": "map", "type": "tensor_map", "of": "x", "dims": [100, 10], "box": [32, 2]},
        {
            "name": "p",
            "type": "struct",
            "fields": [{"name": "n", "type": "i32", "value": 1}, {"name": "data", "buffer": "x"}],
        },
    ]
    head = """struct alignas(64) Map { char bytes[128]; }; struct P { int n; float *data; };
        namespace ns { __constant__ float table[1000]; }"""
    trials = make(arguments, "float *out, const __grid_constant__ Map map, P p", head)
    assert trials.prepare(GOOD)["warnings"] == []
    for source in ({"symbol": "_ZN2ns5tableE"}, {"argument": 2, "field": 8}):
        misbehave(driver, writes=[{**copy(), "from": source}])
        assert trials.run(BAD)["outcome"] == "ok"


def test_a_symbol_that_is_too_small_is_the_jobs_error(make):
    error = make([OUT, {**X, "symbol": "table"}], head="__constant__ float table[9];").prepare(GOOD)
    assert error["message"] == "argument x has 4000 bytes, but the symbol table holds only 36"


@pytest.mark.parametrize("fill", ["normal", {"file": "out.bin"}])
def test_buffers_that_take_most_of_the_memory_still_tune(make, driver, fill):
    count = 10 * MIB + 1
    driver.update(memory_bytes=84 * MIB)
    out = {**OUT, "count": count, "role": "inout", "fill": fill, "offset": 1}
    trials = make([out, X])
    (trials.place.files / "out.bin").write_bytes(b"\0\0\x80\x3f" * count)
    assert trials.prepare(GOOD)["warnings"] == []
    with trials.start() as worker:
        assert trials.run_in(worker, GOOD, best_ms=0.001, keep=True)["outcome"] == "ok"
        events = driver.events(pid=worker.process.pid)
        assert max(event["bytes"] for event in events if event["event"] == "import") == 2 * MIB
        assert max(event["bytes"] for event in events if event["event"] == "release") > 40 * MIB
    misbehave(driver, {"offset": 4 * (count - 2), "bytes": 8, "byte": 0x7E})
    detail = trials.run(BAD)["detail"]
    assert detail.startswith(f"out[{count - 2}] is 8.4")
    assert f"; 2 of {count} elements differ;" in detail


def test_expected_values_in_host_memory_are_fetched_only_for_new_contents(make, driver):
    count = 3 * MIB
    driver.update(memory_bytes=28 * MIB, kernels=[{"writes": [copy()]}])
    trials = make([{**OUT, "count": count, "fill": 0}, X], timing={"cache": "warm"})
    assert trials.prepare(GOOD)["shared"]["spilled"]
    driver.update(memory_bytes=64 * MIB)

    def outcome_and_fetches(*writes):
        misbehave(driver, *writes)
        result = trials.run(BAD, mode="careful")
        sizes = [event["bytes"] for event in driver.events("upload", result["pid"])]
        return result["outcome"], sizes.count(4 * count)

    def move(source, target):
        return {"offset": 4 * target, "bytes": 4, "from": {"argument": 1, "offset": 4 * source}}

    assert outcome_and_fetches() == ("ok", 0)
    assert outcome_and_fetches({"offset": 4 * 512, "bytes": 1, "byte": 1}) == ("ok", 1)
    assert outcome_and_fetches(move(3, 900), move(900, 3)) == ("wrong_result", 1)


def test_inputs_shared_without_a_checksum_let_no_output_pass_unseen(make, driver):
    """An upgrade can replace the worker during a job. One element of zero has the checksum 0."""
    ballast = {"name": "ballast", "type": "f32", "count": 3 * MIB, "role": "inout", "pass": False}
    driver.update(memory_bytes=28 * MIB, kernels=[{"writes": [copy(1)]}])
    arguments = [{**OUT, "count": 1}, {**X, "fill": 5}, {**ballast, "fill": {"expr": "i"}}]
    trials = make(arguments, timing={"cache": "warm"})
    shared = trials.prepare(GOOD)["shared"]
    assert shared["spilled"]
    for entry in shared["kept"]:
        del entry["checksum"]
    driver.update(memory_bytes=64 * MIB)
    assert trials.run(GOOD)["outcome"] == "ok"
    driver.update(kernels=[{"writes": [{"argument": 0, "bytes": 4, "byte": 0}]}])
    assert trials.run(BAD)["outcome"] == "wrong_result"


def test_lack_of_memory_is_blamed_on_whoever_caused_it(make, driver):
    scratch = {"name": "spare", "type": "u8", "role": "scratch", "pass": False}
    count = "{} if BLOCK == 32 else {}".format(64 * MIB, 2**33 - MIB)
    trials = make([OUT, X, {**scratch, "count": count}])
    assert trials.prepare(GOOD)["outcome"] == "ok"
    assert trials.run(BAD)["outcome"] == "out_of_memory"
    for left in (32 * MIB, 0):
        driver.update(stranger_bytes=2**33 - left)
        assert trials.run(GOOD)["kind"] == "machine"


def test_a_reused_worker_keeps_its_mappings_and_unloads_its_modules(trials, driver):
    with trials.start() as worker:
        for config in (GOOD, BAD) * 5:
            assert trials.run_in(worker, config, keep=True)["outcome"] == "ok"
        events = [event["event"] for event in driver.events(pid=worker.process.pid)]
    assert (events.count("allocate"), events.count("import")) == (1, 2)
    assert events.count("load") - events.count("unload") == 2


def test_a_context_that_cannot_be_made_is_the_machines_error(trials, driver):
    driver.update(context_error=46)
    with trials.place.start("run") as worker:
        error = worker.answer()
    assert (error["kind"], "CUDA_ERROR_DEVICE_UNAVAILABLE" in error["message"]) == ("machine", True)


def fail_each_call(trials, driver, request, code):
    """Yields the answer, and whether the candidate had been launched, for each failing call."""
    for number in itertools.count(1):
        driver.update(fail_call={"number": number, "code": code})
        with trials.place.start("run") as worker:
            answer = worker.answer()
            if answer["type"] == "ready":
                answer = worker.ask(*request)
            if not driver.events("failed_call", worker.process.pid):
                assert number > 30
                return
            yield answer, "launch" in worker.phases


@pytest.mark.parametrize("kind", ["prepare", "run"])
def test_no_failing_driver_call_is_blamed_on_the_config(trials, driver, kind):
    request = trials.request(kind, GOOD, "candidate", best_ms=0.001)
    for answer, _ in fail_each_call(trials, driver, request, 999):
        assert answer.get("kind") == "machine" or answer.get("outcome") == "ok", answer


def test_a_fault_before_the_first_launch_is_not_the_configs(trials, driver):
    request = trials.request("run", GOOD, "candidate", best_ms=0.001)
    for answer, launched in fail_each_call(trials, driver, request, 716):
        if launched:
            break
        assert answer.get("kind") == "machine", answer
