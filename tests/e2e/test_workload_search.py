"""One search for a whole workload, and the choice of the configs that serve it."""

import itertools
import math
import random
import signal
import sys
from collections import Counter

import pytest

from support.programs import wait_until
from support.scenes import cuda, failure, host, shell, with_job
from support.stand_in_driver import StandIn, needs_stand_in

NO_CONFIG, BAD_INPUT = 3, -32602


def entries(sizes, weights=None):
    weights = weights or [1] * len(sizes)
    return [{"problem": {"M": m}, "weight": w} for m, w in zip(sizes, weights, strict=True)]


def timed(times, script="", weights=None, sizes=None, **changes):
    """A command job with `times[M][ID]` in milliseconds, where None fails."""
    cases = "".join(
        f"{m}.{config}) {'exit 1' if time is None else f'T={time}'};;\n"
        for m, row in times.items()
        for config, time in enumerate(row)
    )
    ids = range(len(next(iter(times.values()))))
    script = f"M=$2\n{script}\ncase $M.$ID in\n{cases}esac"
    request = shell(ids, script, "$T", workload=entries(sizes or list(times), weights), **changes)
    return with_job(request, command=["sh", "run.sh", "{ID}", "{M}"])


def served(answer):
    return [entry.get("config", {}).get("ID") for entry in answer["workload"]]


def outcomes(daemon, answer):
    return {
        (entry["problem"]["M"], each["config"]["ID"]): each
        for entry in answer["workload"]
        for each in daemon.call("results", job=entry["job"])["candidates"]
    }


SPECIALISTS = {1: [10, 12, 40], 64: [20, 12, 20], 4096: [40, 12, 10]}
AUTO = {"strategy": "auto"}


def test_each_problem_has_its_best_unless_the_configs_are_limited(daemon):
    request = timed(SPECIALISTS)
    answer = daemon.call("tune", **request)
    assert (served(answer), answer["loss"], answer["cached"]) == ([0, 1, 2], 0, False)
    assert answer["configs"] == [{"ID": 0}, {"ID": 1}, {"ID": 2}]
    assert [point["loss"] for point in answer["losses"]] == pytest.approx(
        [1.44 ** (1 / 3) - 1, 1.2 ** (1 / 3) - 1, 0]
    )
    for method in ("tune", "best"):
        one = daemon.call(method, **with_job(request, max_configs=1))
        assert (served(one), one["cached"]) == ([1, 1, 1], True)
        assert one["loss"] == pytest.approx(1.44 ** (1 / 3) - 1)
        assert [(e["time_ms"], e["best_time_ms"]) for e in one["workload"]] == [
            (12, 10),
            (12, 12),
            (12, 10),
        ]


def test_weights_count_and_repeats_add_up(daemon):
    request = timed(SPECIALISTS, sizes=[1, 64, 4096, 1], weights=[10, 1, 0, 10], max_configs=1)
    answer = daemon.call("tune", **request)
    assert served(answer) == [0] * 4
    assert answer["loss"] == pytest.approx((20 / 12) ** (1 / 21) - 1)


@pytest.mark.parametrize("strategy", ["exhaustive", "auto"])
def test_the_set_is_the_best_of_its_size(daemon, strategy):
    """Times change smoothly with the size, as the pruning assumes."""
    generator, sizes = random.Random(7), [2**i for i in range(6)]
    shapes = [(generator.uniform(0, 5), generator.uniform(1, 1.6)) for _ in range(12)]
    times = {
        m: [round(1000 * scale * 1.18 ** abs(i - home)) for home, scale in shapes]
        for i, m in enumerate(sizes)
    }

    def loss(chosen):
        lags = [min(row[c] for c in chosen) / min(row) for row in times.values()]
        return math.prod(lags) ** (1 / len(lags)) - 1

    for most in (1, 2, 3):
        request = timed(times, max_configs=most, search={"strategy": strategy})
        answer = daemon.call("tune", **request)
        best = min(map(loss, itertools.combinations(range(12), most)))
        assert answer["loss"] == pytest.approx(best) == pytest.approx(loss(set(served(answer))))
        assert answer["proven"]


def test_a_config_far_behind_skips_similar_sizes_but_not_distant_ones(daemon):
    near = {m: [10, 100, 11] for m in (100, 101, 102, 103, 104)}
    request = timed({**near, 100000: [100, 10, 90]}, search=AUTO, default={"ID": 0})
    answer = daemon.call("tune", **request)
    assert served(answer) == [0] * 5 + [1]
    assert sum((m, 1) in outcomes(daemon, answer) for m in near) < 3
    everything = daemon.call("tune", **with_job(request, search={"strategy": "exhaustive"}))
    assert (len(outcomes(daemon, everything)), everything["runs"]) == (18, 18)


def test_a_failure_counts_at_its_problem_alone(daemon):
    times = {16: [20, 10], 17: [20, None], 18: [20, 10], 19: [20, None]}
    answer = daemon.call("tune", **timed(times, search=AUTO))
    assert served(answer) == [1, 0, 1, 0]
    assert outcomes(daemon, answer)[17, 1]["outcome"] == "crash"
    assert served(daemon.call("tune", **timed(times, search=AUTO, max_configs=1))) == [0] * 4


def test_uncovered_problems_are_named(daemon):
    request = timed({1: [10, None], 2: [None, 10], 3: [10, None]}, max_configs=1)
    for _ in ("tuned", "stored"):
        error = failure(daemon, request, NO_CONFIG)
        assert "max_configs (1)" in error.message and "uncovered: M=2" in error.message
        assert error.data["uncovered"] == [{"M": 2}]
        assert error.data["losses"] == [{"configs": 1}, {"configs": 2, "loss": 0}]
    error = failure(daemon, timed({1: [10, 11], 2: [None, None]}), NO_CONFIG)
    assert "no config works at M=2" in error.message and served(error.data) == [0, None]


def test_constraints_and_lists_follow_the_problem(daemon):
    times = {2: [30, 20, 10], 3: [30, 20, 10], 4: [30, 20, 10]}
    request = timed(times, parameters={"ID": "range(min(M, 3))"}, constraints=["ID != 2 or M < 4"])
    assert served(daemon.call("tune", **request)) == [1, 2, 1]


def test_an_added_problem_reuses_what_is_stored_and_so_does_one_alone(daemon, tmp_path):
    log = tmp_path / "log"
    request = timed(SPECIALISTS, f"echo $M >> {log}", sizes=[1, 64], search=AUTO)
    daemon.call("tune", **request)
    log.unlink()
    larger = with_job(request, workload=entries([1, 64, 4096]))
    with pytest.raises(Exception, match="no answer stored at M=4096"):
        daemon.call("best", **larger)
    assert served(daemon.call("tune", **larger)) == [0, 1, 2]
    assert set(log.read_text().split()) == {"4096"}
    alone = {key: value for key, value in request["job"].items() if key != "workload"}
    answer = daemon.call("tune", job={**alone, "problem": {"M": 64}}, files=request["files"])
    assert (answer["cached"], answer["best"]["config"]) == (True, {"ID": 1})
    log.unlink()
    daemon.call("tune", **larger, force=True)
    assert set(log.read_text().split()) == {"1", "64", "4096"}


def test_the_budget_counts_configs_and_a_larger_one_goes_on(daemon):
    times = {m: [10 + (config * 7 + m) % 5 for config in range(30)] for m in (1, 2, 3)}
    for count in (5, 9):
        answer = daemon.call("tune", **timed(times, search=AUTO, budget={"candidates": count}))
        assert answer["tried"] == count
    answer = daemon.call("tune", **timed({m: [10] * 200 for m in (1, 2)}, budget={"patience": 4}))
    assert answer["tried"] < 40
    assert (answer["stopped_by"], answer["patience"]) == ("patience", 4)


def test_more_problems_than_are_searched_at_once(daemon):
    times = {m: [10 + m % 2, 11 - m % 2] for m in range(1, 41)}
    answer = daemon.call("tune", **timed(times))
    assert served(answer) == [m % 2 for m in times]


def test_a_config_serves_only_where_it_has_passed_a_final(daemon, tmp_path):
    """ID 8 is the best compromise but no leader, and at M=2 it works only once."""
    times = {1: [10, 900] * 4 + [20, 30], 2: [900, 10] * 4 + [20, 30]}
    script = f"[ $M.$ID != 2.8 ] || mkdir {tmp_path}/once || exit 1"
    answer = daemon.call("tune", **timed(times, script, max_configs=1))
    assert served(answer) == [9, 9]
    found = outcomes(daemon, answer)
    assert (found[1, 8]["outcome"], found[2, 8]["outcome"]) == ("ok", "crash")
    assert found[1, 9]["final_ms"] == found[2, 9]["final_ms"] == 30


@needs_stand_in
def test_one_compile_and_one_process_serve_all_problems(make_daemon):
    out = {"name": "out", "type": "i32", "count": "M", "role": "out"}
    request = cuda(range(1, 7), workload=entries([8, 600000, 64]), arguments=[out])
    request["files"]["k.cu"] += 'static_assert(ID != 6, "no");'
    with StandIn(kernels=[{"grid": 5, "fault": 716}]) as driver:
        daemon = make_daemon(env=driver.env)
        found = outcomes(daemon, daemon.call("tune", **request))
    assert Counter(each["outcome"] for each in found.values()) == {
        "ok": 12,
        "misaligned_address": 3,
        "compile_error": 3,
    }
    assert sum("compile_ms" in each for each in found.values()) == 6
    processes = {
        config: {each["pid"] for (_, own), each in found.items() if own == config}
        for config in range(2, 6)
    }
    assert [len(pids) for pids in processes.values()] == [1, 1, 1, 3]
    assert len(set.union(*processes.values())) == 6


def test_a_python_job_gets_each_problem(daemon):
    source = """
def make(config, problem):
    size = problem["M"]
    return lambda: [size + (config["ID"] == 1 and size == 3)] * size
"""
    job = {"source": "p.py", "kernel": "make", "parameters": {"ID": [0, 1]}, "gpu": False}
    job |= {"interpreter": sys.executable, "workload": entries([2, 3, 4])}
    found = outcomes(daemon, daemon.call("tune", job=job, files={"p.py": source}))
    assert {place for place, each in found.items() if each["outcome"] != "ok"} == {(3, 1)}
    assert len(found) == 6


def test_a_detached_workload_survives_a_kill_and_others_wait_for_it(daemon, tmp_path):
    gate = tmp_path / "gate"
    request = timed(SPECIALISTS, f"while [ $ID = 2 -a ! -e {gate} ]; do sleep 0.02; done")
    job = daemon.call("tune", **request, detach=True)["job"]
    wait_until(lambda: daemon.call("status")["jobs"][0]["tried"], "a result")
    daemon.restart(signal.SIGKILL)
    (running,) = wait_until(lambda: daemon.call("status")["jobs"], "the detached job")
    assert (running["job"], running["problems"]) == (job, 3)
    gate.touch()
    assert served(daemon.call("tune", **request)) == [0, 1, 2]


@pytest.mark.parametrize("is_added_later", [False, True])
def test_skipping_slow_configs_does_not_save_a_wrong_reference(daemon, is_added_later):
    body = "if (ID < 2 && SIZE == 1030) *out = 8; if (ID >= 2) usleep(300);"
    sizes = [1024, 1025, 1026, 1030]
    request = host(range(6), body, defines={"SIZE": "M"}, search=AUTO, workload=entries(sizes))
    if is_added_later:
        daemon.call("tune", **with_job(request, workload=entries(sizes[:-1])))
    error = failure(daemon, request, NO_CONFIG)
    assert "M=1030: no config wins, since the reference is outvoted" in error.message
    assert error.data["uncovered"] == [{"M": 1030}]


def test_the_answer_for_one_limit_outlasts_tuning_for_another(daemon):
    """The config that is to serve a problem is there too slow to be among the final's leaders."""
    times = {
        1: [10, 40, 900, *[14, 900, 900] * 3],
        100: [900, 40, 50, *[900, 14, 900] * 3],
        10000: [900, 40, 11, *[900, 900, 14] * 3],
    }
    requests = [timed(times, max_configs=most) for most in (1, 2)]
    tuned = [served(daemon.call("tune", **request)) for request in requests]
    assert tuned == [[1, 1, 1], [0, 2, 2]]
    assert [served(daemon.call("best", **request)) for request in requests] == tuned


def test_entries_that_come_to_one_problem_are_tuned_once(daemon):
    answer = daemon.call("tune", **timed(SPECIALISTS, sizes=[1, 64, "8 * 8"]))
    assert (served(answer), answer["runs"]) == ([0, 1, 1], 6)


def test_shards_divide_the_configs_and_meet_in_one_choice(make_daemon):
    times = {m: [10 + abs(config - m) for config in range(12)] for m in (1, 2, 9)}
    request, home = timed(times, max_configs=2), make_daemon()
    runs = 0
    for index in range(2):
        node = make_daemon()
        part = node.call("tune", **request, shard=[index, 2])
        assert 0 < part["runs"] < 36 and not part["complete"] and "configs" not in part
        runs += part["runs"]
        node.cli.run("export", "-o", "part.jsonl")
        home.cli.run("import", "part.jsonl")
    assert runs <= 36 + 3, "only the reference runs in both"
    answer = home.call("tune", **request)
    assert (served(answer)[2], answer["runs"]) == (9, 36)
    assert answer["loss"] == pytest.approx(1.1 ** (1 / 3) - 1)
    assert not sum(home.call("status")["candidates"].values())


def test_each_shard_has_the_whole_budget_on_one_store(daemon):
    request = timed({m: [10] * 40 for m in (1, 2)}, budget={"candidates": 4}, search=AUTO)
    first = daemon.call("tune", **request, shard=[0, 2])["tried"]
    assert daemon.call("tune", **request, shard=[1, 2])["tried"] >= first + 3


def test_a_cancel_by_any_of_its_problems_ends_it(daemon):
    request = timed(SPECIALISTS, "sleep 600")
    daemon.call("tune", **request, detach=True)
    last = daemon.call("list")["jobs"][-1]["job"]
    daemon.call("cancel", job=last)
    assert daemon.call("status")["jobs"] == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"workload": []}, "workload: must be a list"),
        ({"workload": [{"M": 1}]}, "workload[0].M: unknown key"),
        ({"workload": entries([1], [-1])}, "workload[0].weight"),
        ({"workload": entries([1], [0])}, "every weight is 0"),
        ({"workload": [{"problem": {"m": 1}}], "problem": {"M": 1}}, "did you mean M?"),
        ({"workload": [{"problem": {"M": 1}}, {"problem": {"M": 1, "K": 2}}]}, "[1].problem.K"),
        ({"workload": entries([1, "1 // 0"])}, "workload[1]: problem.M"),
        ({"workload": entries(range(10001))}, "the limit is 10000"),
        ({"max_configs": 0}, "max_configs"),
    ],
)
def test_a_bad_workload_is_refused(daemon, changes, message):
    assert message in failure(daemon, with_job(timed(SPECIALISTS), **changes), BAD_INPUT).message
