"""`isotune results` for a job with a workload."""

import csv
import io
import json

from support.timed_job import workload, write_timed_job


def test_json_and_csv_give_every_candidate_with_its_problem(daemon, tmp_path):
    note = 'two\nlines, "quoted"'
    job = write_timed_job(
        tmp_path,
        workload=workload(16, 4096, 16),
        problem={"K": 64},
        parameters={"ID": [0, 1, 2], "NOTE": [note]},
    )
    assert "no answer stored" in daemon.cli.run("results", job, status=4).stderr
    daemon.cli.run("tune", job)
    expected = {(16, 0): 10, (16, 1): 12, (16, 2): None, (4096, 0): 160, (4096, 1): 48}
    expected = sorted({**expected, (4096, 2): 40}.items())

    results = daemon.cli.json("results", job)
    assert (results["loss"], len(results["workload"])) == (0, 3)
    assert expected == sorted(
        ((each["problem"]["M"], each["config"]["ID"]), each.get("time_ms"))
        for each in results["candidates"]
    )
    text = daemon.cli.run("results", job, "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {(row["K"], row["NOTE"]) for row in rows} == {("64", note)}
    assert expected == sorted(
        ((int(row["M"]), int(row["ID"])), float(row["time_ms"]) if row["time_ms"] else None)
        for row in rows
    )


def test_set_picks_problems_and_some_formats_need_one(daemon, tmp_path):
    job = write_timed_job(tmp_path, workload=workload(16, 512, 4096), problem={"K": 64})
    daemon.cli.run("tune", job)
    for name in ("t4", "kt-cache"):
        assert (
            "pick one with --set"
            in daemon.cli.run("results", job, "--format", name, status=2).stderr
        )
    t4 = json.loads(daemon.cli.run("results", job, "--format", "t4", "--set", "M=512").stdout)
    assert sorted(each["measurements"][0]["value"] for each in t4["results"]) == [20, 25, 30]
    assert daemon.cli.json("results", job, "--set", "M=512")["best"]["config"] == {"ID": 1}
    two = daemon.cli.json("results", job, "--set", "M=16,512")
    assert {each["problem"]["M"] for each in two["candidates"]} == {16, 512}
    assert "no problem of" in daemon.cli.run("results", job, "--set", "M=7", status=2).stderr
    daemon.cli.run("results", job, "--set", "K=32", status=4)


def test_an_unfinished_workload_gives_what_there_is(daemon, tmp_path):
    daemon.cli.run("tune", write_timed_job(tmp_path))
    job = write_timed_job(tmp_path, workload=workload(16, 512))
    results = daemon.cli.json("results", job)
    assert "M=512" in results["unanswered"]
    assert [each["problem"]["M"] for each in results["candidates"]] == [16] * 3
    assert len(daemon.cli.run("results", job, "--format", "csv").stdout.splitlines()) == 4
    daemon.cli.run("results", job, "--set", "M=512", status=4)
