"""What a job tries, what it reuses, what it compares with, and which config wins."""

import base64
import struct

import pytest

from support.programs import wait_until
from support.scenes import (
    OUT,
    failure,
    host,
    outcomes,
    records,
    settings,
    shell,
    winner,
    with_job,
)

RANDOM = {"strategy": "random", "seed": 5}


def test_a_tie_is_reported_and_keeps_the_previous_winner(daemon, tmp_path):
    favourite = tmp_path / "favourite"

    def tune(best, others):
        favourite.write_text(f"BEST={best} OTHERS={others}\n")
        time = "ID == 3 ? 2000 : ID == BEST ? 1000 : OTHERS"
        answer = daemon.call("tune", **shell(range(4), f". {favourite}", time), force=True)
        return winner(answer), sorted(tie["config"]["ID"] for tie in answer["ties"])

    assert tune(1, 1005) == (1, [0, 2])
    assert tune(2, 1005) == (1, [0, 2])
    assert tune(2, 1200) == (2, [])


def test_the_previous_winner_is_timed_whatever_the_strategy_draws(daemon):
    job = shell(range(1000), time="5", budget={"candidates": 3}, search=RANDOM)
    first = winner(daemon.call("tune", **job))
    again = daemon.call("tune", **with_job(job, search={**RANDOM, "seed": 6}), force=True)
    assert (winner(again), again["tried"]) == (first, 3)


def test_an_earlier_size_s_winner_is_in_the_first_population(daemon):
    needle = "ID == 617 ? 1 : 100"
    job = shell(range(1000), time=needle, problem={"N": 1}, search={"seed": 1})
    first = with_job(job, default={"ID": 617}, budget={"candidates": 2})
    assert winner(daemon.call("tune", **first)) == 617
    second = with_job(job, problem={"N": 2}, budget={"candidates": 12})
    assert winner(daemon.call("tune", **second)) == 617


def test_a_larger_budget_continues_the_search(daemon):
    job = shell(range(100), budget={"candidates": 5}, search=RANDOM)
    assert daemon.call("tune", **job)["tried"] == 5
    before = {number: each["pid"] for number, each in records(daemon, job).items()}
    assert daemon.call("tune", **with_job(job, budget={"candidates": 3}))["cached"]
    daemon.restart()
    answer = daemon.call("tune", **with_job(job, budget={"candidates": 9}))
    assert (answer["tried"], answer["cached"]) == (9, False)
    assert before.items() < {n: each["pid"] for n, each in records(daemon, job).items()}.items()


@pytest.mark.parametrize("budget", [{"candidates": 3}, {"seconds": 0.001}])
def test_a_shared_job_shrinks_to_the_budget_of_those_who_stay(daemon, tmp_path, budget):
    job = shell(range(100), f"until [ -e {tmp_path}/open ]; do sleep 0.02; done")

    def wait_for_clients(count):
        def counts():
            return [each["clients"] for each in daemon.call("status")["jobs"]]

        wait_until(lambda: counts() == [count], f"{count} clients")

    with daemon.connect() as staying:
        with daemon.connect() as leaving:
            leaving.send("tune", **job)
            wait_for_clients(1)
            small = staying.send("tune", **with_job(job, budget=budget))
            wait_for_clients(2)
        wait_for_clients(1)
        with daemon.connect() as late:
            large = late.send("tune", **with_job(job, budget={"candidates": 6}))
            wait_for_clients(2)
            (tmp_path / "open").touch()
            assert staying.result(small)["tried"] <= 3
            assert late.result(large)["tried"] == 6


@pytest.mark.parametrize(
    ("limit", "outcome"), [("run_seconds", "timeout"), ("compile_seconds", "compile_timeout")]
)
def test_raising_a_time_limit_retries_only_what_hit_it(daemon, tmp_path, limit, outcome):
    slow = tmp_path / "slow"
    wait = f"if [ $1 = 0 -a -e {slow} ]; then sleep 600; fi"
    build = ["sh", "-c", wait, "sh", "{ID}"]
    job = shell(range(3), wait) if limit == "run_seconds" else shell(range(3), build=build)
    slow.touch()
    assert winner(daemon.call("tune", **with_job(job, timeouts={limit: 1.5}))) == 1
    before = records(daemon, job)
    assert before[0]["outcome"] == outcome
    slow.unlink()
    assert daemon.call("tune", **with_job(job, timeouts={limit: 1.5}))["cached"]
    assert winner(daemon.call("tune", **with_job(job, timeouts={limit: 60}))) == 0
    assert records(daemon, job)[2]["pid"] == before[2]["pid"]


def test_duplicates_do_not_run_and_share_their_fate(daemon):
    job = host(range(9), "if (ID == 1) FAULT; if (ID == 2 && launches > 20) FAULT;")
    job["files"]["k.c"] = job["files"]["k.c"].replace("ID ==", "ID % 3 ==").replace("= ID;", "= 0;")
    answer = daemon.call("tune", **job)
    found = records(daemon, job)
    assert outcomes(daemon, job) == {n: "crash" if n % 3 else "ok" for n in range(9)}
    assert sum("pid" in each for each in found.values()) == 3
    duplicates = {n: each["same_as"]["ID"] for n, each in found.items() if "pid" not in each}
    assert all(n % 3 == original % 3 for n, original in duplicates.items())
    assert {winner(answer)} | {tie["config"]["ID"] for tie in answer["ties"]} == {0, 3, 6}


def compiles(daemon, size):
    job = host(range(4), problem={"N": size}, arguments=[{**OUT, "count": "N"}])
    assert daemon.call("tune", **job)["counts"] == {"ok": 4}
    return sum("compile_ms" in each for each in records(daemon, job).values())


def test_binaries_serve_other_sizes_also_after_a_restart(daemon):
    assert compiles(daemon, 1) == 4
    daemon.restart()
    assert compiles(daemon, 2) == 0


def test_the_binary_cache_keeps_to_its_size(make_daemon, tmp_path):
    daemon = make_daemon(*settings(tmp_path, cache_size=20000))
    assert compiles(daemon, 1) == 4 and compiles(daemon, 2) >= 2
    assert daemon.call("status")["store"]["cache_bytes"] <= 20000


def referring(reference, body="if (ID == 0) FAULT; if (ID == 2) *out = 8;", **changes):
    job = host(range(4), body, reference=reference, **changes)
    job["files"] |= {
        "other.c": "void eight(int *out) { *out = 8; }\nvoid bad(int *out) { __builtin_trap(); }\n",
        "broken.c": "void eight(int *out) { nonsense }\n",
        "eight.bin": {"base64": base64.b64encode(struct.pack("=i", 8)).decode()},
        "short.bin": "8",
    }
    return job


def test_every_kind_of_reference(daemon):
    sevens = {0: "crash", 1: "ok", 2: "wrong_result", 3: "ok"}
    eights = {0: "crash", 1: "wrong_result", 2: "ok", 3: "wrong_result"}
    for job, kind, expected, warning in [
        (referring(None), "first", sevens, None),
        (referring(None, default={"ID": 2}), "config", eights, "contradict the reference"),
        (referring(None, default={"ID": 0}), "first", sevens, "the default config fails"),
        (referring({"config": {"ID": 3}}), "config", sevens, None),
        (referring({"kernel": "eight", "source": "other.c"}), "kernel", eights, None),
        (referring({"files": {"out": "eight.bin"}}), "files", eights, None),
        (referring("none"), "none", {**sevens, 2: "ok"}, None),
    ]:
        answer = daemon.call("tune", **job)
        assert (answer["reference"]["kind"], outcomes(daemon, job)) == (kind, expected)
        warnings = [text for text in answer["warnings"] if "suspect" not in text]
        assert [warning in text for text in warnings] == ([True] if warning else [])


def test_a_named_reference_that_fails_ends_the_job(daemon):
    for reference, cause in [
        ({"config": {"ID": 0}}, "fails with crash"),
        ({"kernel": "bad", "source": "other.c"}, "fails with crash"),
        ({"kernel": "eight", "source": "broken.c"}, "fails with compile_error"),
        ({"files": {"out": "short.bin"}}, "short.bin"),
    ]:
        assert cause in failure(daemon, referring(reference), -32602).message
        assert "ok" not in outcomes(daemon, referring(reference)).values()


def test_a_default_that_breaks_a_constraint_is_timed_and_cannot_win(daemon):
    answer = daemon.call("tune", **shell(range(3), default={"ID": 0}, constraints=["ID > 0"]))
    assert (winner(answer), answer["speedup"]) == (1, 0.5)


def test_such_a_default_is_not_the_reference_even_after_many_others_fail(daemon):
    body = "if (ID == 0) *out = 8; else if (ID < 4) FAULT;"
    job = host(range(9), body, default={"ID": 0}, constraints=["ID > 0"], budget={"candidates": 6})
    assert winner(daemon.call("tune", **job)) >= 4
    assert outcomes(daemon, job)[0] == "wrong_result"
    hopeless = with_job(job, constraints=["0 < ID < 4"])
    assert failure(daemon, hopeless, 3).data["counts"] == {"crash": 3}


def test_shards_split_the_space_and_meet_in_one_final(make_daemon):
    job = shell(range(20))
    shards = [make_daemon(), make_daemon()]
    for index, daemon in enumerate(shards):
        daemon.call("tune", **job, shard=[index, 2])
    first, second = (records(daemon, job).keys() for daemon in shards)
    assert first | second == set(range(20)) and len(first & second) <= 1
    home = make_daemon()
    for daemon in shards:
        home.call("import", records=daemon.call("export")["records"])
    answer = home.call("tune", **job)
    assert (winner(answer), answer["tried"]) == (0, 20)
    assert not sum(home.call("status")["candidates"].values())


def test_verify_gives_each_outcome_and_stores_nothing(daemon):
    body = "if (ID == 0) FAULT; if (ID == 2) *out = 8; if (ID == 3 && launches > 20) FAULT;"
    job = host(range(4), body)
    found = [daemon.call("verify", **job, config={"ID": number}) for number in range(4)]
    assert [each["outcome"] for each in found] == ["crash", "ok", "wrong_result", "crash"]
    assert ["time_ms" in each for each in found] == [False, True, False, False]
    assert daemon.call("list")["jobs"] == []
