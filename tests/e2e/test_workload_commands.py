"""The commands, lock files and Python package, on a job with a workload."""

import json
import re
import struct
import subprocess
import sys

import pytest

from support.jobs import scale_job, write_job
from support.programs import ISOTUNE, ROOT
from support.workloads import WEIGHTED, entries, served, write_tiles

LOCK = ("--lock", "isotune.lock")


def test_max_configs_overrides_the_job_s_and_makes_a_sweep_the_workload(daemon, tmp_path):
    path = write_tiles(tmp_path, max_configs=2)
    assert served(daemon.cli.json("tune", path)) == [(1, 1), (4, 1), (16, 16)]
    assert served(daemon.cli.json("best", path, "--max-configs", 1)) == [(1, 1), (4, 1), (16, 1)]
    assert daemon.cli.json("best", path, "--set", "M=4")["best"]["config"] == {"TILE": 4}
    write_tiles(tmp_path, workload=None)
    swept = daemon.cli.json("tune", path, "--set", "M=1,4,16", "--max-configs", 1)
    assert swept["cached"] and served(swept) == [(1, 4), (4, 4), (16, 4)]


def test_uncovered_problems_are_named_with_the_size_that_would_do(daemon, tmp_path):
    path = write_tiles(tmp_path, constraints=["TILE == M"], default=None, max_configs=2)
    done = daemon.cli.run("tune", path, "--json", status=3)
    (uncovered,) = json.loads(done.stdout)["uncovered"]
    assert f"M={uncovered['M']}" in done.stderr and "--max-configs 3 would serve" in done.stderr


def test_a_lock_file_answers_as_the_daemon_did(daemon, cli, tmp_path):
    path = write_tiles(tmp_path, workload="shapes.csv", max_configs=2, files=["."])
    (tmp_path / "shapes.csv").write_text("M,weight\n1,5\n4,1\n16,2\n1,1\n")
    out = tmp_path.with_name(tmp_path.name + "-out")
    lock = ("--lock", out / "isotune.lock")
    tuned = daemon.cli.json("tune", path, *lock, "--header", out / "tuned.h")
    locked = cli.json("best", path, *lock, "--header", out / "locked.h")
    assert locked["configs"] == tuned["configs"] and locked["loss"] == pytest.approx(tuned["loss"])
    for ours, theirs in zip(locked["workload"], tuned["workload"], strict=True):
        assert ours.items() <= theirs.items() and ours.keys() >= {"best_time_ms", "best_config"}
    assert (out / "locked.h").read_text() == (out / "tuned.h").read_text()
    document = json.loads(lock[1].read_text())
    assert document["version"] == 1
    assert ["best_config" in entry for entry in document["entries"]] == [False, True, False]

    # The folder holds the workload's file, which is still no part of the job's hash.
    (tmp_path / "shapes.csv").write_text("M\n4\n")
    assert cli.json("best", path, *lock, "--header", out / "one.h")["loss"] == pytest.approx(1)
    assert "#define TILES_COUNT 1\n" in (out / "one.h").read_text()


def test_a_lock_file_says_why_it_misses(daemon, cli, tmp_path):
    path = write_tiles(tmp_path)
    daemon.cli.run("tune", path, *LOCK)
    said = cli.run("best", path, *LOCK, "--max-configs", 2, status=4).stderr
    assert "with 3 configs, but max_configs is 2" in said
    write_tiles(tmp_path, workload=entries(1, 64, 256))
    said = cli.run("best", path, *LOCK, status=4).stderr
    assert "2 of the workload's 3 problems are not tuned" in said and "M=64" in said
    write_tiles(tmp_path, script="# edited")
    assert "is stale" in cli.run("best", path, *LOCK, status=4).stderr
    answer = cli.json("best", path, *LOCK, "--fallback", "default")
    assert (answer["match"], answer["configs"]) == ("default", [{"TILE": 4}])


@pytest.mark.parametrize("lock", [(), LOCK], ids=["store", "lock"])
def test_only_the_untuned_problems_get_a_stand_in(daemon, tmp_path, lock):
    path = write_tiles(tmp_path, max_configs=2)
    daemon.cli.run("tune", path, *lock)
    grown = [*entries(5), *WEIGHTED]
    write_tiles(tmp_path, max_configs=2, workload=grown)
    daemon.cli.run("best", path, *lock, status=4)

    near = daemon.cli.json("best", path, *lock, "--nearest")
    assert served(near) == [(5, 1), (1, 1), (4, 1), (16, 16)]
    assert near["measured"] is False and "loss" not in near
    assert near["workload"][0]["tuned_problem"]["M"] == 4 and "time_ms" not in near["workload"][0]

    done = daemon.cli.run("best", path, *lock, "--fallback", "default", "--json")
    assert served(json.loads(done.stdout)) == [(5, 4), (1, 1), (4, 1), (16, 16)]
    assert "for 1 of 4 problems" in done.stderr and "more than max_configs" in done.stderr


def test_all_devices_begins_with_the_one_that_is_named(daemon, cli, tmp_path):
    path = write_tiles(tmp_path)
    assert "needs --lock" in cli.run("best", path, "--all-devices", status=2).stderr
    daemon.cli.run("tune", path, *LOCK)
    document = json.loads((tmp_path / "isotune.lock").read_text())
    document["entries"] = [
        {**entry, "config": {"TILE": tile}, "device": {**entry["device"], "name": name}}
        for name, tile in (("Card", 1), ("Card XL", 16))
        for entry in document["entries"]
    ]
    (tmp_path / "isotune.lock").write_text(json.dumps(document))
    cli.run("best", path, *LOCK, status=2)
    for words, tiles in (((), [16, 1]), (("--device", "card"), [1, 16])):
        answers = cli.json("best", path, *LOCK, "--all-devices", *words, "--header", "all.h")[
            "devices"
        ]
        assert '"Card XL"' in (tmp_path / "all.h").read_text()
        assert [answer["configs"] for answer in answers] == [[{"TILE": tile}] for tile in tiles]
    del document["entries"][-1]
    (tmp_path / "isotune.lock").write_text(json.dumps(document))
    assert "Card XL: 1 of" in cli.run("best", path, *LOCK, "--all-devices", status=4).stderr


@pytest.mark.parametrize("lock", [(), LOCK], ids=["store", "lock"])
def test_verify_runs_the_config_that_serves_each_problem(daemon, tmp_path, lock):
    path = write_tiles(tmp_path, max_configs=2)
    daemon.cli.run("tune", path, *lock)
    report = daemon.cli.json("verify", path, *lock)
    assert served({"workload": report["verified"]}) == [(1, 1), (4, 1), (16, 16)]


def test_each_problem_gets_its_own_data_files(daemon, cli, tmp_path):
    job = scale_job(workload=[{"problem": {"N": n}} for n in (2, 3)], parameters={"WORK": [1]})
    job["default"] = {"WORK": 1}
    job["arguments"][1]["fill"] = {"file": "data/x_{N}.bin"}
    files = {f"data/x_{n}.bin": struct.pack(f"{n}f", *range(n)) for n in (2, 3, 5)}
    path = write_job(tmp_path, job, files=files)
    ids = [entry["job"] for entry in daemon.cli.json("tune", path, *LOCK)["workload"]]
    assert [daemon.cli.json("best", path, "--set", f"N={n}")["job"] for n in (2, 3)] == ids
    cli.run("best", path, *LOCK, "--stamp", "s", "--depfile", "d")
    assert set(re.findall(r"x_\d", (tmp_path / "d").read_text())) == {"x_2", "x_3"}
    verified = daemon.cli.json("verify", path, "--at", "N=5")["verified"]
    assert [(one["problem"], one["at"]) for one in verified] == [
        ({"N": n}, {"N": 5}) for n in (2, 3)
    ]
    (tmp_path / "data/x_3.bin").write_bytes(b"1234")
    assert "at N=3" in cli.run("check", path, status=2).stderr


def test_explain_gives_each_cause_once_and_repro_asks_for_a_problem(daemon, tmp_path):
    script = "[ $TILE = 16 ] && [ $M -lt 16 ] && exit 1"
    path = write_tiles(tmp_path, script)
    daemon.cli.run("explain", path, status=4)
    daemon.cli.run("tune", path)
    write_tiles(tmp_path, script, workload=entries(1, 4, 16, 64))
    said = daemon.cli.run("explain", path).stdout
    assert "2 of 9 runs failed, over 4 problems\nNothing is stored for M=64\n" in said
    assert said.count("for example: TILE=16") == 1 and "at:          M=1; M=4\n" in said
    explained = daemon.cli.json("explain", path)["workload"]
    assert [one.get("worked") for one in explained] == [2, 2, 3, None]
    assert "1 of 3 configs failed" in daemon.cli.run("explain", path, "--set", "M=4").stdout
    said = daemon.cli.run("repro", path, "-o", "out", status=2).stderr
    assert "pick one of its problems, as with --set M=1" in said


def test_python_finds_the_config_of_a_problem(daemon, tmp_path):
    write_tiles(tmp_path)
    program = """if True:
        import isotune, json, pathlib
        answer = isotune.tune("tiles.json", max_configs=2)
        print(isotune.kwargs(answer, {"M": 16}), isotune.kwargs(answer["workload"][1]))
        print(isotune.kwargs(isotune.best("tiles.json", max_configs=1)))
        job, files = json.load(open("tiles.json")), {"run.sh": pathlib.Path("run.sh").read_text()}
        print(isotune.Client().tune(job, files, max_configs=1)["configs"])
        print(isotune.kwargs(isotune.Client().tune(job, files, problem={"M": 4})))
        for problem in (None, {"M": 2}):
            try:
                isotune.kwargs(answer, problem)
            except (ValueError, isotune.NotStoredError) as error:
                print(type(error).__name__)
    """
    env = daemon.cli.environment | {
        "PYTHONPATH": str(ROOT / "client/python"),
        "ISOTUNE_COMMAND": str(ISOTUNE),
    }
    said = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=env, text=True
    )
    assert said.splitlines() == [
        "{'TILE': 16} {'TILE': 1}",
        "{'TILE': 1}",
        "[{'TILE': 1}]",
        "{'TILE': 4}",
        "ValueError",
        "NotStoredError",
    ]


def test_a_workload_tells_its_start_and_can_be_detached(daemon, tmp_path):
    path = write_tiles(tmp_path)
    assert "tuning in the background" in daemon.cli.run("tune", path, "--detach").stdout
    assert served(daemon.cli.json("tune", path)) == [(1, 1), (4, 4), (16, 16)]
    assert "tuning 3 problems on" in daemon.cli.run("tune", path, "--force").stderr
    assert "(not finished)" in daemon.cli.run("tune", path, "--shard", "0/2").stdout
    assert "one winner" in daemon.cli.run("best", path, "--options-file", "o", status=2).stderr


@pytest.mark.parametrize("stand_in", [["--nearest"], ["--fallback", "default"]])
@pytest.mark.parametrize("problem", [[], ["--set", "M=5"]])
def test_no_stand_in_is_known_to_fail_there(daemon, tmp_path, stand_in, problem):
    fails = '[ "$1 $2" != "4 5" ] || exit 1'
    daemon.cli.run("tune", write_tiles(tmp_path, fails, workload=entries(4)))
    path = write_tiles(tmp_path, fails, workload=entries(4, 5))
    assert not daemon.cli.json("best", path, *stand_in, *problem)["measured"]
    for part in ("0/2", "1/2"):
        daemon.cli.run("tune", path, "--shard", part)
    said = daemon.cli.run("best", path, *stand_in, *problem, status=4).stderr
    assert "config (TILE=4) is stored there as" in said


def test_nearest_does_not_pass_the_limit_for_problems_that_are_tuned(daemon, tmp_path):
    times = {1: [10, 40, *[14, 900] * 3], 100: [900, 40, *[900, 14] * 3]}
    cases = "".join(f"{m}.{i}) T={t};;" for m, row in times.items() for i, t in enumerate(row))
    script = f'case $2.$1 in {cases} esac; echo "{{\\"time_ms\\": $T}}"; exit'
    path = write_tiles(
        tmp_path,
        script,
        parameters={"TILE": list(range(8))},
        default=None,
        workload=entries(1, 100),
    )
    daemon.cli.run("tune", path)
    said = daemon.cli.run("best", path, "--max-configs", 1, "--nearest", status=4).stderr
    assert "needs more tuning" in said


def test_compare_knows_problems_by_their_values(daemon, tmp_path):
    workload = [{"problem": {"M": "2 * 2", "T": "'unsigned char'"}}, {"problem": {"M": 1}}]
    path = write_tiles(tmp_path, problem={"M": 1, "T": "int"}, workload=workload)
    daemon.cli.run("tune", path)
    daemon.cli.run("tune", path, "--set", "M=16")
    assert len(daemon.cli.json("compare", path)["columns"]) == 2
