"""`isotune compare`."""

import json
import re

from support import scenes
from support.jobs import write_job
from support.manual import EXAMPLES
from support.stand_in_driver import StandIn, needs_stand_in
from support.timed_job import SPECIALISTS, workload, write_timed_job


def labels(comparison):
    return [column["label"] for column in comparison["columns"]]


def slowdowns(comparison):
    return [
        [result and result.get("slowdown", result["outcome"]) for result in winner["results"]]
        for winner in comparison["winners"]
    ]


def test_problems_stand_side_by_side_as_the_manual_shows(daemon, tmp_path):
    job = write_timed_job(tmp_path)
    daemon.cli.run("tune", job, "--set", "M=4096,16,512")
    command, shown = EXAMPLES["results.md#comparing"].split("\n", 1)
    said = daemon.cli.run(*command.split()[2:], cwd=tmp_path).stdout
    assert said.split("\n", 1)[1] == shown.split("\n", 1)[1]
    assert re.match(r"gemm by problem, on .+, version [0-9a-f]{8}\n", said)

    comparison = daemon.cli.json("compare", "gemm")
    assert slowdowns(comparison) == [[1, 1.5, 4], [1.2, 1, 1.2], ["crash", 1.25, 1]]
    assert [(c["problem"]["M"], c["winner"], c["time_ms"]) for c in comparison["columns"]] == [
        (16, 0, 10),
        (512, 1, 20),
        (4096, 2, 40),
    ]
    assert daemon.cli.json("compare", comparison["columns"][0]["job"][:8]) == comparison
    for name in ("gemm", job):
        assert labels(daemon.cli.json("compare", name, "--set", "M=16,512")) == ["M=16", "M=512"]
    assert labels(daemon.cli.json("compare", job, "--set", "M=2**4")) == ["K=64,M=16"]
    job = write_timed_job(tmp_path, workload=workload(4096, 512))
    assert labels(daemon.cli.json("compare", job)) == ["M=512", "M=4096"]


def test_versions_are_in_order_and_what_else_varies_is_named(daemon, tmp_path):
    job = write_timed_job(tmp_path)
    old = daemon.cli.json("tune", job)["job_hash"]
    said = daemon.cli.run("compare", job).stdout
    assert "No other problem has results" in said and "--by" not in said
    write_timed_job(tmp_path, {**SPECIALISTS, 16: [10, 5, 4, 2]})
    assert "as it is now" in daemon.cli.run("compare", job).stderr
    new = daemon.cli.json("tune", job)["job_hash"]

    comparison = daemon.cli.json("compare", job)
    assert (comparison["by"], comparison["problem"]) == ("version", {"K": 64, "M": 16})
    assert [column["job_hash"] for column in comparison["columns"]] == [old, new]
    assert labels(comparison)[1] == f"{new[:8]} (current)"
    assert slowdowns(comparison) == [[1, 5], [None, 1]]

    daemon.cli.run("tune", job, "--set", "M=512", "--candidates", 3)
    said = daemon.cli.run("compare", job).stdout
    assert "gemm by problem" in said and "--by version compares 2 versions." in said
    said = daemon.cli.run("compare", "gemm", "--by", "version").stdout
    assert "at K=64,M=16" in said and "not run" in said and "--by problem compares 2" in said


@needs_stand_in
def test_other_gpus_come_by_import_or_from_a_lock_file(make_daemon, tmp_path):
    request = scenes.cuda([1, 2])
    job = write_job(tmp_path, request["job"], files=request["files"])
    lock = tmp_path / "k.lock"
    for name, fastest in [("Big GPU", 2), ("Small GPU", 1)]:
        rules = [{"grid": fastest, "ms": 0.01}, {"grid": 3 - fastest, "ms": 0.03}]
        with StandIn(devices=[{"name": name}], kernels=rules) as driver:
            there = make_daemon(env=driver.env)
            there.cli.run("tune", job, "--lock", lock)
            there.cli.run("export", "-o", tmp_path / name)
    here = make_daemon().cli
    locked = here.json("compare", job, "--lock", lock)
    assert (locked["by"], labels(locked)) == ("device", ["Big GPU", "Small GPU"])
    assert slowdowns(locked) == [[1, None], [None, 1]]

    here.run("import", tmp_path / "Big GPU")
    mixed = here.json("compare", "k", "--lock", lock)
    assert [["job" in each for each in mixed["columns"]], slowdowns(mixed)[0]] == [
        [True, False],
        [1, None],
    ]
    here.run("import", tmp_path / "Small GPU")
    both = here.json("compare", job)
    assert [[round(ratio) for ratio in row] for row in slowdowns(both)] == [[1, 3], [3, 1]]
    assert labels(here.json("compare", job, "--device", "small", "--by", "device")) == ["Small GPU"]


def test_many_columns_wrap_and_text_cannot_steer_the_terminal(daemon, tmp_path):
    entries = [
        {
            "name": "k",
            "problem": {"N": n},
            "job_hash": "0" * 64,
            "config": {"NOTE": "\x1b[2J"},
            "time_ms": n,
            "device": {"name": "GPU"},
        }
        for n in range(1, 41)
    ]
    lock = tmp_path / "k.lock"
    lock.write_text(json.dumps({"format": "isotune-lock", "version": 1, "entries": entries}))
    said = daemon.cli.run("compare", "k", "--lock", lock).stdout
    assert re.findall(r"N=(\d+)", said) == [str(n) for n in range(1, 41)]
    assert max(map(len, said.splitlines())) <= 100 and "\x1b" not in said


def test_a_column_in_which_nothing_works_has_no_winner(daemon, tmp_path):
    job = write_timed_job(tmp_path, {1: [5], 2: [None]})
    daemon.cli.run("tune", job)
    daemon.cli.run("tune", job, "--set", "M=2", status=3)
    assert re.search(r"\nwinner +#0 +none\n", daemon.cli.run("compare", job).stdout)


def test_mistakes_are_refused(daemon, tmp_path):
    job = write_timed_job(tmp_path)
    for words, status, message in [
        ([job], 4, "nothing is stored for gemm"),
        (["abcdef12"], 4, "nothing is stored for abcdef12"),
        ([job, "--by", "size"], 2, "problem, device or version"),
        ([job, "--format", "csv"], 2, "text, json, html"),
        ([job, "--set", "Q=1"], 2, "no constant named"),
        (["gemm", "--set", "M"], 2, "NAME=VALUE"),
        ([job, "--lock", tmp_path / "absent"], 2, "cannot read"),
        ([job, "-o", job], 2, "would overwrite"),
    ]:
        assert message in daemon.cli.run("compare", *words, status=status).stderr
