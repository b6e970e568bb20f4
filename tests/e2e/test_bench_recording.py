"""The benchmarks' recording of a whole space."""

import json

from bench.recording import record_space
from support.jobs import scale_job, write_job


def test_a_recording_goes_on_from_its_export_and_counts_only_its_own_earlier_time(daemon, tmp_path):
    job = write_job(tmp_path, scale_job(parameters={"WORK": [1, 2, 3, 4, 5]}))
    begun = daemon.cli.json("tune", job, "--strategy", "exhaustive", "--candidates", 2)
    earlier = daemon.cli.json("results", begun["job"])["candidates"]
    daemon.cli.run("tune", job, "--set", "N=8")
    records = [json.loads(line) for line in daemon.cli.run("export").stdout.splitlines()]
    for each in records:
        if each.get("type") == "job":
            each["seconds"] = 1e6 if each["key"].startswith(begun["job"]) else 1e9
    keep = tmp_path / "kept.jsonl"
    keep.write_text("".join(json.dumps(each) + "\n" for each in records))

    run = record_space(job, keep, every_s=0.05)

    assert len(earlier) < 5 and run.answer["counts"] == {"ok": 5}
    ended_s = {each["config"]["WORK"]: each["at_s"] for each in run.candidates}
    assert {work for work, at_s in ended_s.items() if at_s < 1e6} == {
        each["config"]["WORK"] for each in earlier
    }
    assert 1e6 < run.seconds < 1e9
    assert daemon.cli.json("import", keep)["candidates"] == 5 - len(earlier)
