"""What is stored, when it is a hit, and how it travels between stores and releases."""

import json
import os
import random
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.jobs import SCALE_SOURCE, scale_job, write_job
from support.programs import ROOT, wait_until
from support.scenes import cuda, host, outcomes, settings, shell, winner, with_job
from support.stand_in_driver import StandIn, needs_stand_in
from support.stores import (
    candidate_record,
    canonical,
    contents,
    job_record,
    pages,
    piece,
    put,
    refusal,
)

VERSION_1 = ROOT / "tests" / "fixtures" / "store_v1"
EXPORTED = [
    json.loads(line) for line in (VERSION_1 / "export.jsonl").read_text().splitlines()[1:-1]
]


def edit_store(daemon, script):
    daemon.state.mkdir(exist_ok=True)
    with closing(sqlite3.connect(daemon.state / "results.db")) as store:
        store.executescript(script)


def test_a_moved_checkout_hits_and_each_change_is_a_miss_with_its_reason(daemon, tmp_path):
    headers = {"inc/outer.h": '#include "inner.h"\n', "inc/inner.h": "\n"}
    source = '#include "inc/outer.h"\n' + SCALE_SOURCE
    write_job(tmp_path / "here", source=source, files=headers)
    first = daemon.cli.json("tune", "here/scale.json")
    folder = tmp_path / "over there"
    (tmp_path / "here").rename(folder)
    os.utime(folder / "inc/inner.h", (1, 1))
    reordered = dict(reversed(scale_job(search={"seed": 5}).items()))
    job = write_job(folder, reordered, source)
    moved = daemon.cli.json("tune", job)
    assert moved["cached"] and (moved["job"], moved["best"]) == (first["job"], first["best"])

    def reason():
        return daemon.cli.run("best", job, status=4).stderr.split("scale: ")[1].strip()

    write_job(folder, scale_job(options=["-O1"]), source)
    assert reason() == "options is new"
    write_job(folder, source=source, files={"inc/inner.h": "// edited\n"})
    assert reason() == "inc/inner.h changed"
    assert daemon.cli.json("tune", job)["miss"] == "inc/inner.h changed"


def test_a_compiler_replaced_under_a_running_daemon_is_a_miss(make_daemon, short_path):
    compiler = short_path / "bin" / "cc"
    compiler.parent.mkdir()

    def install(version):
        compiler.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo {version}\nexec cc "$@"')
        compiler.chmod(0o755)

    install("9.1")
    daemon = make_daemon(env={"CC": str(compiler)})
    daemon.call("tune", **host([1]))
    install("10.2")
    assert "compiler 9.1 is now 10.2" in refusal(daemon, 4, "best", **host([1])).message
    install("9.1")
    assert daemon.call("tune", **host([1]))["cached"]


@needs_stand_in
def test_another_gpu_or_driver_is_a_miss_that_starts_from_the_old_winner(make_daemon):
    with StandIn(kernels=[{"grid": 777, "ms": 0.001}]) as driver:
        daemon = make_daemon(env=driver.env)
        wide = cuda(range(1, 1000), search={"seed": 1}, budget={"candidates": 1})
        first = with_job(wide, default={"ID": 777})
        assert winner(daemon.call("tune", **first)) == 777
        wide["job"]["budget"] = {"candidates": 3}
        assert winner(daemon.call("tune", **wide)) == 777
        for change, reason in [
            ({"driver_version": 13010}, "driver 13.0 is now 13.1"),
            ({"name": "Other GPU"}, "device Stand-in GPU is now Other GPU"),
        ]:
            driver.update(**change)
            daemon.restart()
            assert reason in refusal(daemon, 4, "best", **wide).message
            answer = daemon.call("tune", **wide)
            assert (answer["miss"], winner(answer), answer["tried"]) == (reason, 777, 3)
        driver.update(init_error=100)
        daemon.restart()
        answer = daemon.call("best", **wide, device="stand-in")
        assert (answer["match"], answer["toolchain"]["driver"]) == ("device", "13.1")


def test_many_writers_with_one_killed(daemon, tmp_path):
    gate = tmp_path / "gate"
    script = f'[ "$ID" != 3 ] || until [ -e {gate} ]; do sleep 0.05; done'
    request = shell(range(6), script, problem={"N": 0}, timeouts={"run_seconds": 600})
    job = write_job(tmp_path, request["job"], files=request["files"])
    clients = [daemon.cli.start("tune", job, "--set", f"N={n}", "--lock", "lock") for n in range(6)]
    wait_until(lambda: len(daemon.call("status")["jobs"]) == 6, "all the jobs")
    clients.pop(0).kill()
    wait_until(lambda: len(daemon.call("status")["jobs"]) == 5, "one job to end")
    gate.touch()
    assert [client.wait(timeout=120) for client in clients] == [0] * 5
    stored = contents(daemon)
    daemon.restart(9)
    assert contents(daemon) == stored
    assert len(json.loads((tmp_path / "lock").read_text())["entries"]) == 5
    answers = daemon.cli.json("tune", job, "--set", "N=0,1,2,3,4,5")["sweep"]
    assert [answer["cached"] for answer in answers] == [False] + [True] * 5
    assert all(answer["counts"] == {"ok": 6} for answer in answers)


def test_gc_takes_files_first_then_the_least_used_and_never_what_runs(daemon):
    verdict = {"best": {"config": {"ID": 0}}}
    jobs = [job_record(name, verdict=verdict) for name in ("asked", "forgotten", "recent")]
    put(daemon, [each for job in jobs for each in (job, candidate_record(job, 0, log="x" * 10**6))])
    daemon.stop()
    edit_store(daemon, "UPDATE jobs SET used = id")
    daemon.start()
    daemon.call("best", name="asked")
    daemon.call("tune", **shell([1], build=["sleep", "600"]), detach=True)
    daemon.call("upload", **piece(b"f" * 10**6))

    def collect(max_bytes):
        report = daemon.call("gc", max_bytes=max_bytes)
        assert report["bytes"] == daemon.call("status")["store"]["bytes"]
        return report["removed_files"], {job["name"] for job in daemon.call("list")["jobs"]}

    assert collect(3_500_000) == (1, {"asked", "forgotten", "recent", "k"})
    assert collect(2_500_000) == (0, {"asked", "recent", "k"})
    with daemon.connect() as rpc:
        rpc.call("upload", **piece(b"slow", 0, 2))
        assert collect(0) == (0, {"k"})
        rpc.call("upload", **piece(b"slow", 2))
    assert sum(path.stat().st_size for path in daemon.state.glob("results.db*")) < 500_000


def test_binaries_over_the_store_s_size_go_by_themselves_and_results_do_not(make_daemon, tmp_path):
    daemon = make_daemon(*settings(tmp_path, store_size=0))
    daemon.call("tune", **host([1]))
    wait_until(lambda: not daemon.call("status")["store"]["cache_bytes"], "the cache to go")
    assert daemon.call("tune", **host([1]))["cached"]


def random_store(rng):
    """Some results of the same few jobs, as another machine might hold them."""
    records = []
    for size in rng.sample(range(3), rng.randint(1, 3)):
        best = {"config": {"ID": rng.randrange(4)}}
        final = {"final": True, "best": best, "tried": rng.randint(3, 4)}
        verdict = rng.choice([{}, {"seed": 1}, *({**final, "decided": n} for n in (1, 2))])
        job = job_record("j", size, verdict=verdict, spec={"budget": rng.randrange(3)})
        job["about"] = {**job["about"], "device": {"uuid": str(rng.randrange(3))}}
        job |= {"seconds": rng.random(), "updated": rng.random(), "exhausted": rng.random() < 0.3}
        records.append(job)
        for number in rng.sample(range(4), rng.randint(0, 4)):
            timeout = {"outcome": "timeout", "limit_s": rng.randint(1, 2)}
            kinds = [{"time_ms": rng.random()}, {"same_as": {}}, {"outcome": "crash"}, timeout]
            records.append(candidate_record(job, number, **rng.choice(kinds)))
    return records


def test_imports_give_one_store_in_any_order_and_grouping(daemon):
    def merged(stores):
        rpc.call("gc", max_bytes=0)
        for records in stores:
            put(rpc, records)
        return list(pages(rpc, "export", "records"))

    rng = random.Random(1)
    with daemon.connect() as rpc:
        for _ in range(25):
            stores = [random_store(rng) for _ in range(4)]
            expected = sorted(map(canonical, merged(stores)))
            rng.shuffle(stores)
            assert sorted(map(canonical, merged(stores + stores[:2]))) == expected
            result = merged([merged(stores[2:]), merged(stores[:2])])
            assert sorted(map(canonical, result)) == expected
            assert rpc.call("import", records=result) == {"jobs": 0, "candidates": 0}
            assert list(pages(rpc, "export", "records")) == result


def test_a_config_that_failed_in_another_store_loses_its_crown(daemon):
    request = shell([1, 2, 3])
    assert winner(daemon.call("tune", **request)) == 1
    job = daemon.call("export")["records"][0]
    before = contents(daemon)
    failed = candidate_record(job, 1, outcome="wrong_result")
    refusal(daemon, -32602, "import", records=[failed, {**job, "key": "0" * 64}])
    assert contents(daemon) == before
    put(daemon, [failed])
    refusal(daemon, 4, "best", **request)
    assert winner(daemon.call("tune", **request)) == 2


def test_a_config_whose_twin_failed_in_another_store_fails_with_it(make_daemon, tmp_path):
    # Config 0 is slow. The others share one binary, which goes wrong only while the file is there.
    body = f'if (!!ID && EXISTS("{tmp_path}/race")) *out = 8; if (!ID) usleep(2000);'
    request = host(range(9), body, default={"ID": 0})
    request["files"]["k.c"] = request["files"]["k.c"].replace("= ID;", "= 0;")
    lucky, unlucky = make_daemon(), make_daemon()
    assert winner(lucky.call("tune", **request, shard=[0, 2])) != 0
    (tmp_path / "race").touch()
    assert "wrong_result" in unlucky.call("tune", **request, shard=[1, 2])["counts"]
    (tmp_path / "race").unlink()
    exported = unlucky.call("export")["records"]
    put(lucky, [each for each in exported if each["type"] == "candidate"])
    refusal(lucky, 4, "best", **request)
    assert winner(lucky.call("tune", **request)) == 0
    assert outcomes(lucky, request) == {n: "wrong_result" if n else "ok" for n in range(9)}


def test_an_import_that_only_changes_outcomes_calls_for_a_new_final(daemon, tmp_path):
    script = f"[ $ID = 0 -a -e {tmp_path}/slow ] && sleep 600"
    request = shell(range(3), script, "ID ? 5 : 1", timeouts={"run_seconds": 1.5})
    (tmp_path / "slow").touch()
    assert daemon.call("tune", **request)["counts"] == {"ok": 2, "timeout": 1}
    (tmp_path / "slow").unlink()
    job = daemon.call("export")["records"][0]
    put(daemon, [candidate_record(job, 0)])
    assert not daemon.call("best", **request)["complete"]
    assert winner(daemon.call("tune", **request)) == 0
    put(daemon, [candidate_record(job, 2, outcome="wrong_result")])
    assert daemon.call("tune", **request)["counts"] == {"ok": 2, "wrong_result": 1}
    assert daemon.call("tune", **request)["cached"]


@pytest.fixture(params=["store", "export"])
def from_version_1(request, make_daemon, tmp_path):
    """from_version_1(env) gives a daemon with those results, whose client is beside their job."""
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)

    def start(env):
        daemon = make_daemon(env=env, start=False)
        if request.param == "store":
            script = (VERSION_1 / "results.sql").read_text()
            edit_store(daemon, f"{script} UPDATE jobs SET owner = {os.geteuid()}")
        daemon.start()
        if request.param == "export":
            assert daemon.cli.json("import", "export.jsonl") == {"jobs": 1, "candidates": 4}
        return daemon

    return start


def test_version_1_opens_whole(from_version_1):
    daemon = from_version_1({"CUDA_VISIBLE_DEVICES": ""})
    assert list(pages(daemon, "export", "records")) == EXPORTED
    answer = daemon.cli.json("best", "fill.json")
    assert answer["best"] == EXPORTED[0]["verdict"]["best"] and answer["complete"]
    assert answer["counts"] == {"ok": 3, "misaligned_address": 1}
    assert len(daemon.cli.run("results", "fill", "--format=csv").stdout.splitlines()) == 5
    assert winner(daemon.call("tune", **shell([1]))) == 1


@needs_stand_in
def test_version_1_answers_with_a_mark_until_it_is_tuned_again(from_version_1):
    """Only the NVRTC here may differ."""
    then, best = EXPORTED[0]["parts"]["toolchain"]["compiler"], EXPORTED[0]["verdict"]["best"]
    with StandIn() as driver:
        daemon = from_version_1(driver.env)
        assert "predates the stricter checks" in daemon.cli.run("list").stdout
        assert "predate the stricter checks" in daemon.cli.run("results", "fill").stderr
        old = daemon.cli.json("best", "fill.json", status=None)
        answer = daemon.cli.json("tune", "fill.json")
        new = daemon.cli.json("best", "fill.json")
    now = answer["toolchain"]["compiler"]
    assert re.fullmatch(r"NVRTC \d+\.\d+(\.\d+)?", now)
    if now == then:
        assert (old["job"], old["best"]) == (EXPORTED[0]["key"][:16], best)
        assert old["predates_checks"] and "predates the stricter checks" in old["warnings"][-1]
    assert not answer["cached"] and "predates the stricter checks" in answer["miss"]
    # The stand-in gives all configs one time, and a previous winner that ties stays.
    assert answer["best"]["config"] == best["config"]
    assert new["job"] == answer["job"] and "predates_checks" not in new
